import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from coldrank.retrieval.blend import blend

PLACES = np.arange(30, dtype=np.int32)


def scores(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=30), random.normal(size=30).astype(np.float32)


@given(st.integers(0, 999))
def test_the_ends_of_the_weight_give_the_two_orders(seed):
    engine, ours = scores(seed)
    assert blend(engine, ours, PLACES, 0).argsort().tolist() == engine.argsort().tolist()
    assert blend(engine, ours, PLACES, 1).argsort().tolist() == ours.argsort().tolist()


@given(st.integers(0, 999), st.floats(0, 1))
def test_neither_scale_matters(seed, weight):
    engine, ours = scores(seed)
    rescaled = blend(engine * 1e6 - 3e7, ours / 1024, PLACES, weight)
    np.testing.assert_allclose(rescaled, blend(engine, ours, PLACES, weight), atol=1e-9)


@given(st.integers(0, 999), st.floats(0, 1))
def test_a_hit_that_is_better_on_both_counts_stays_ahead(seed, weight):
    engine, ours = scores(seed)
    blended = blend(engine, ours, PLACES, weight)
    better = (engine[:, None] > engine) & (ours[:, None] > ours)
    assert (blended[:, None] > blended)[better].all()
