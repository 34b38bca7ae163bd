"""The arithmetic that both engines rely on, against the model's own scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from coldrank.data.rows import Rows
from coldrank.integrations.engines.impacts import LEVELS, Impacts
from coldrank.retrieval.dense import DenseIndex
from coldrank.retrieval.factored import Factored
from coldrank.retrieval.sparse import SparseIndex

TERMS, ITEMS = 6, 12


@dataclass(frozen=True, eq=False)
class Given(Factored):
    terms: Any

    def encode(self, queries):
        return self.terms


@given(st.integers(0, 999), st.sampled_from([0, 0.2, 0.7, 1]), st.booleans(), st.booleans())
def test_positive_impacts_give_any_signed_models_scores(seed, density, is_dense, has_prior):
    random = np.random.default_rng(seed)
    scales = 10.0 ** random.integers(-6, 6, (TERMS, 1))
    weights = (
        random.normal(size=(TERMS, ITEMS)) * (random.random((TERMS, ITEMS)) < density) * scales
    )
    query = random.normal(size=(1, TERMS)) / scales.T
    prior = np.float32(random.normal(-20, size=ITEMS)) if has_prior else None
    if is_dense:
        model = Given(DenseIndex(weights, prior), query)
    else:
        postings, terms = (Rows.from_scipy(csr_array(each)) for each in (weights, query))
        model = Given(SparseIndex(postings, prior), terms)
    impacts = Impacts(model, np.arange(1, ITEMS, dtype=np.int32), list("abcdefghijk"))

    [encoded], exact = impacts.queries(None), (query @ weights)[0] + (prior if has_prior else 0)
    assert (np.concatenate([encoded.plus.weights, encoded.minus.weights]) > 0).all()
    for score, (_, terms, levels) in zip(exact[1:], impacts.documents(), strict=True):
        assert ((levels >= 1) & (levels <= LEVELS)).all()
        held = np.bincount(terms, levels, 2 * (TERMS + 1))
        plus, minus = (held[part.terms] @ part.weights for part in (encoded.plus, encoded.minus))
        in_engine = plus + encoded.minus.ceiling - minus
        assert abs(in_engine * encoded.unit + encoded.floor - score) < 2e-3
        assert score <= encoded.highest_score(in_engine)
