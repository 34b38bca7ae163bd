import numpy as np
import pytest

import coldrank as cr
from coldrank.data.generate import generated
from coldrank.models.experts import product_of_chances

DATA = generated()
ITEMS = [f"i{number}" for number in range(30)]


def test_probabilities_multiply_with_their_weights_as_exponents():
    experts = ["user-frequency", "item-frequency"]
    p, q = (cr.model(name).fit(DATA).probability("u1", ITEMS) for name in experts)
    liked, disliked = p**2 * q**0.5, (1 - p) ** 2 * (1 - q) ** 0.5
    ranker = cr.model("product", experts=experts, weights=[2, 0.5]).fit(DATA)
    assert ranker.probability("u1", ITEMS) == pytest.approx(liked / (liked + disliked), abs=1e-6)


def test_opposite_certainties_cancel():
    assert product_of_chances([np.zeros(1), np.ones(1)], [1, 1]) == pytest.approx(0.5, abs=1e-6)


def test_all_weight_on_one_expert_gives_its_order():
    ranker = cr.model("product:experts=item-cf+popularity,weights=1+0").fit(DATA)
    assert ranker.search("u1").items == cr.model("item-cf").fit(DATA).search("u1").items


def test_it_offers_only_what_every_expert_does():
    assert "probability" not in cr.model("product", experts=["bm25", "majority"]).offers
    assert "dislikes" in cr.model("product", experts=["bm25", "majority"]).needs


@pytest.mark.parametrize(
    "settings", [{"experts": []}, {"weights": [1]}, {"weights": [0, 0]}, {"weights": [1, -1]}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(cr.SettingError):
        cr.model("product", **settings)
