import pytest

import coldrank as cr

DATA = cr.Interactions.from_arrays(list("uuuvvw"), list("abcaba"), [5, 1, 4, 4, 2, 1])


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("majority", [1 / 2, 1 / 2, 1 / 2]),
        ("user-frequency:smoothing=0", [2 / 3, 2 / 3, 2 / 3]),
        ("item-frequency:smoothing=0", [2 / 3, 0, 1 / 2]),
        ("item-frequency:smoothing=2", [3 / 5, 1 / 4, 1 / 2]),
        ("frequency-poe:smoothing=0", [4 / 5, 0, 2 / 3]),
    ],
)
def test_probabilities_by_hand(spec, expected):
    found = cr.model(spec).fit(DATA).probability("u", ["a", "b", "unknown"])
    assert found == pytest.approx(expected, abs=1e-6)


def test_popularity_counts_likes_or_events():
    assert cr.model("popularity").fit(DATA).score("u", list("abc")).tolist() == [2, 0, 1]
    assert cr.model("popularity:count=events").fit(DATA).score("u", ["b"]).tolist() == [2]


@pytest.mark.parametrize("name", ["popularity", "item-frequency"])
def test_an_update_equals_a_refit(name):
    updated = (
        cr.model(name)
        .fit(DATA)
        .updated(cr.Interactions.from_arrays(["w", "u"], ["z", "b"], [5, 5]))
    )
    whole = cr.Interactions.from_arrays(list("uuuvvww"), list("abcabaz"), [5, 5, 4, 4, 2, 1, 5])
    assert updated.score("u", list("abcz")) == pytest.approx(
        cr.model(name).fit(whole).score("u", list("abcz"))
    )
