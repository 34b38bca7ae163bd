"""Every model's label can be typed back."""

import pytest

import coldrank as cr
from coldrank.retrieval.specs import spelled_settings

NESTED = cr.Product(experts=["bm25:k1=1,b=0.5", "poe"], weights=[1, 1e-7])


@pytest.mark.parametrize(
    "model",
    [
        *map(cr.model, cr.model_names()),
        NESTED,
        cr.Calibrated(model=NESTED, seed=3),
        cr.Product(experts=[cr.Product(weights=[1, 2])]),
        cr.Product(experts=[NESTED, "calibrated:model=bm25:k1=2"]),
    ],
    ids=str,
)
def test_a_label_and_a_full_list_of_settings_both_give_the_model(model):
    assert cr.model(str(model)) == model
    assert cr.model(f"{model.name}:{spelled_settings(model.settings)}") == model


def test_an_open_bracket_is_refused():
    with pytest.raises(cr.SettingError, match="cannot read"):
        cr.model("calibrated:model=[bm25:k1=1,b=0.5")
