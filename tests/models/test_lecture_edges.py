"""Degenerate data, for the linear, relevance and fusion models."""

import numpy as np
import pytest

import coldrank as cr

SPECS = [
    *("spectral", "ease", "uir-item", "uir-user", "relevance-bm25:absences=true"),
    *("rm1", "rm2", "rm1:clusters=5", "rm2:clusters=5,feedback=raw", "similarity-fusion", "parzen"),
]
DATA = {
    "one event": (["u"], ["a"], None),
    "no like": (["u", "u", "v"], ["a", "b", "b"], [1, 2, 1]),
    "zeros": (["u", "u", "v", "w"], ["a", "b", "b", "c"], [0, 5, 0, 0]),
    "twins": (["u", "u", "v", "v"], ["a", "b", "a", "b"], [5, 5, 5, 5]),
    "huge counts": (["u", "u", "v", "v"], ["a", "b", "b", "c"], [1e12, 1, 1, 3]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", DATA)
@pytest.mark.parametrize("spec", SPECS)
def test_everything_stays_finite(spec, case):
    liked_from = 4 if case in ("no like", "zeros") else None
    fitted = cr.model(spec).fit(cr.Interactions.from_arrays(*DATA[case], liked_from=liked_from))
    updated = fitted.updated(cr.Interactions.from_arrays(["u", "x"], ["z", "a"]))
    for ranker in (fitted, updated, updated.without(users=list("uvwx"))):
        for query in ("u", cr.Query(), cr.Query(history={"a": 0}), cr.Query(history=["a", "z"])):
            assert np.isfinite(ranker.score(query, list("abz"))).all()
            assert np.isfinite([part.value for part in ranker.explain(query, "b")]).all()
            if "rating" in ranker.model.offers:
                assert np.isfinite(ranker.rating(query, list("abz"))).all()
        assert np.isfinite(ranker.similar("a").scores + ranker.audience("a").scores).all()
