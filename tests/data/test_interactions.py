from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from coldrank.data.ids import Ids
from coldrank.data.interactions import Interactions
from coldrank.errors import DataError


def rated(values, **options):
    return Interactions.from_arrays(range(len(values)), ["a"] * len(values), values, **options)


@pytest.mark.parametrize(
    ("values", "kind", "likes"),
    [
        ([1, 3, 4, 5], "ratings", [4, 5]),
        ([0.5, 3.5, 4, 5], "ratings", [4, 5]),
        ([0, 6, 7, 10], "ratings", [7, 10]),
        ([-10, 3, 4, 10], "ratings", [4, 10]),
        ([0, 69, 70, 100], "ratings", [70, 100]),
        ([0, 0.5, 0.75, 1], "ratings", [0.75, 1]),
        ([0, 1], "votes", [1]),
        ([-1, 0, 1], "votes", [1]),
        ([1, 1], "log", [1, 1]),
        ([1, 1, 2, 40], "log", [1, 1, 2, 40]),
    ],
)
def test_the_rule_for_kinds_and_likes(values, kind, likes):
    data = rated(values)
    assert (data.kind, sorted(data.histories.values[data.histories.liked])) == (kind, likes)


@pytest.mark.parametrize("value", [np.nan, np.inf, None, 1e300])
def test_a_rating_that_is_no_number_names_its_row(value):
    with pytest.raises(DataError, match="row 2"):
        rated([3, value])


@given(
    st.lists(st.tuples(*[st.integers(1, 3)] * 4), min_size=1, max_size=30),
    st.sampled_from(["ratings", "log"]),
)
def test_repeats_merge_as_a_plain_loop_would(events, rows, kind):
    merged = {}
    for user, item, value, time in sorted(rows, key=lambda row: row[3]):
        earlier = merged.get((user, item), [0])[0] if kind == "log" else 0
        merged[user, item] = earlier + value, time
    data = Interactions.from_arrays(*zip(*rows, strict=True), kind=kind)
    assert events(data) == sorted((*pair, *rest) for pair, rest in merged.items())
    assert data.repeats == len(rows) - len(merged)
    assert (f"{data.repeats} repeated" in data.summary()) == (data.repeats > 0)


def test_a_matrix_with_too_many_ids_names_both_axes():
    with pytest.raises(DataError, match=r"2 rows \(users\) and 3 columns \(items\).* 3 user ids"):
        Interactions.from_sparse(sparse.csr_array(np.ones((2, 3))), users=["a", "b", "c"])


def test_a_vast_sparse_matrix_stays_sparse():
    users = np.r_[np.zeros(50_000, int), np.arange(1, 100_000)]
    items = np.r_[np.arange(50_000), np.arange(1, 100_000)]
    data = Interactions.from_sparse(sparse.coo_array((np.ones(len(users)), (users, items))))
    assert (len(data), data.n_users, data.n_items) == (149_999, 100_000, 100_000)
    assert data.histories.lengths[data.users.find(0)] == 50_000


def test_ids_match_by_their_text():
    values = ["007", "7", 0, 2**63 - 1, 2**70, "a b", "Zoë", "NA", "None"]
    ids, index = Ids.encode(values)
    assert ids.values[index].tolist() == values
    assert [ids.find(id) for id in (7, 7.0, "0", "Zoe\u0308", "x")] == [*index[[1, 1, 2, 6]], -1]


@pytest.mark.parametrize("users", [["a", None], ["a", ""], np.array([1, np.nan]), [[1], [2]], "ab"])
def test_unusable_ids(users):
    with pytest.raises(DataError, match=r"row 2: the user is missing|ids must be"):
        Interactions.from_arrays(users, ["x", "y"])


def test_times_with_a_zone(events):
    moment = datetime(1970, 1, 1, 2, tzinfo=timezone(timedelta(hours=1)))
    assert events(Interactions.from_arrays(["u"], ["a"], times=[moment])) == [("u", "a", 1, 3600)]
