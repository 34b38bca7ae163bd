import pickle
from collections import Counter
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldrank import DataError, Interactions, SettingError
from coldrank.data import splits
from coldrank.data.generate import generated

DATA = generated(3000, 120, 60)
RECIPES = {
    "cold_start": lambda data, seed=0: splits.cold_start(data, seed=seed),
    "unseen_users": lambda data, seed=0: splits.unseen_users(data, (0, 3, 0.8), seed=seed),
    "new_items": lambda data, seed=0: splits.new_items(data, seed=seed),
    "random": lambda data, seed=0: splits.random(data, seed=seed),
    "per_user": lambda data, seed=0: splits.per_user(data, seed=seed),
    "k_fold": lambda data, seed=0: splits.k_fold(data, 3, seed=seed)[1],
    "by_time": lambda data, seed=0: splits.by_time(data),
}
every_recipe = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)


def pairs(data):
    columns = data.columns()
    return set(zip(columns["user"].tolist(), columns["item"].tolist(), strict=True))


def users_of(events):
    return {user for user, _ in events}


def items_of(events):
    return {item for _, item in events}


def candidates(scenario, user):
    pool = scenario.pools[scenario.pool_of[scenario.test.users.find(user)]]
    return set(scenario.test.items.values[pool])


@every_recipe
@given(seed=st.integers(0, 2**32))
def test_no_pair_is_on_two_sides_and_every_test_item_is_a_candidate(recipe, seed):
    split = recipe(DATA, seed)
    trained, seen = pairs(split.train), pairs(split.train)
    for scenario in split.scenarios:
        tested = pairs(scenario.test)
        known = set() if scenario.given is None else pairs(scenario.given)
        assert not tested & (trained | known)
        events = scenario.test.histories
        assert scenario.pools[scenario.pool_of[events.owners], events.indices].all()
        seen |= tested | known
    assert seen == pairs(DATA)
    assert split.train.n_items == DATA.n_items
    assert split.train.feedback == DATA.feedback


@every_recipe
def test_a_split_ignores_the_ratings_and_the_order_of_rows(recipe):
    columns, rng = DATA.columns(), np.random.default_rng(0)
    rows = rng.permutation(len(DATA))
    other = Interactions.from_arrays(
        columns["user"][rows], columns["item"][rows], columns["rating"], columns["time"][rows]
    )
    assert pairs(recipe(other).train) == pairs(recipe(DATA).train)


@every_recipe
def test_validation_is_made_of_training_events_in_the_same_scenarios(recipe):
    split = pickle.loads(pickle.dumps(recipe(DATA)))
    inner = split.validation()
    assert len(inner.scenarios) == len(split.scenarios)
    for events in (inner.train, *(each.test for each in inner.scenarios)):
        assert pairs(events) < pairs(split.train)
    assert set(inner.train.items.values) <= items_of(pairs(split.train))


def test_the_seed_decides_the_split():
    assert pairs(splits.random(DATA, seed=1).train) != pairs(splits.random(DATA, seed=2).train)


@pytest.mark.parametrize("known", [0, 1, 3])
def test_cold_start_follows_the_paper(known):
    split = splits.cold_start(DATA, known, new_users=10, new_items=7)
    by_user, of_item, either, both = (pairs(each.test) for each in split.scenarios)
    new_users, new_items = users_of(by_user | both), items_of(of_item | both)
    assert (len(new_users), len(new_items)) == (10, 7)
    trained = pairs(split.train)
    assert {sum(user == new for user, _ in trained) for new in new_users} == {known}
    assert {sum(item == new for _, item in trained) for new in new_items} == {known}
    assert both == {
        (user, item) for user, item in pairs(DATA) if user in new_users and item in new_items
    }
    assert either == by_user | of_item
    assert not items_of(by_user) & new_items and not users_of(of_item) & new_users

    new, old = min(users_of(by_user)), min(users_of(of_item))
    assert candidates(split["either new"], old) == candidates(split["new item"], old) == new_items
    assert candidates(split["either new"], new) == items_of(pairs(DATA)) - new_items

    inner = split.validation()
    validated = pairs(inner.train).union(*(pairs(each.test) for each in inner.scenarios))
    assert not users_of(validated) & new_users and not items_of(validated) & new_items


def test_unseen_users_are_known_only_by_nested_histories():
    split = splits.unseen_users(DATA, (1, 3, 0.8))
    one, three, most = split.scenarios
    assert most.name == "unseen users, 80% known"
    assert split.train.n_users == 96
    assert not users_of(pairs(split.train)) & users_of(pairs(one.given))
    assert pairs(one.given) < pairs(three.given)
    lengths = Counter(user for user, _ in pairs(three.given))
    assert {lengths[user] for user in users_of(pairs(three.test))} == {3}
    assert len(most.given) / (len(most.given) + len(most.test)) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("known", [0, 3])
def test_new_items_are_ranked_among_themselves(known):
    split = splits.new_items(DATA, known, items=0.5, more_than=30)
    events = Counter(item for _, item in pairs(DATA))
    new = items_of(pairs(split.test))
    assert len(new) == round(sum(count > 30 for count in events.values()) / 2)
    assert min(events[item] for item in new) > 30
    trained = Counter(item for _, item in pairs(split.train))
    assert {trained[item] for item in new} == {known}
    assert candidates(split.scenarios[0], split.test.users.values[0]) == new


def test_folds_test_each_event_once():
    tested = [pairs(split.test) for split in splits.k_fold(DATA, 4)]
    assert [len(each) for each in tested] == [750] * 4
    assert set().union(*tested) == pairs(DATA)


def test_per_user_leaves_everyone_a_training_event():
    split = splits.per_user(DATA, 1)
    assert split.train.n_users == DATA.n_users
    assert set(split.test.histories.lengths) == {1}


def test_a_time_cut_keeps_cold_users():
    data = Interactions.from_arrays(["u1", "u1", "u2", "u2"], list("abac"), times=[1, 2, 9, 10])
    assert pairs(splits.by_time(data, at=5).test) == {("u2", "a"), ("u2", "c")}
    assert pairs(splits.by_time(data, at=5, until=10).test) == {("u2", "a")}
    assert pairs(splits.by_time(data, 1).test) == {("u2", "c")}


@pytest.mark.parametrize(
    "moment", ["2020-01-02", date(2020, 1, 2), np.datetime64("2020-01-02"), 1577923200]
)
def test_a_moment_may_be_a_date(moment):
    times = np.array(["2020-01-01T23:59", "2020-01-02T00:00"], "datetime64[s]")
    split = splits.by_time(Interactions.from_arrays([1, 2], [3, 4], times=times), at=moment)
    assert pairs(split.test) == {(2, 4)}
    assert split.name == "from 2020-01-02"


def test_ready_made_tests_on_the_training_scale_and_drops_trained_pairs():
    train = Interactions.from_arrays(["u", "u", "v"], ["a", "b", "a"], [2, 9, 10])
    test = Interactions.from_arrays(["u", "v", "w"], ["a", "b", "z"], [5, 5, 1])
    split = splits.ready_made(train, test)
    assert pairs(split.test) == {("v", "b"), ("w", "z")}
    assert not split.test.histories.liked.any()
    assert sorted(split.test.histories.values) == [1, 5]
    assert set(split.train.items.values) == {"a", "b", "z"}
    assert split.notes[0].endswith("1 of the pairs")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: splits.cold_start(DATA, -1), SettingError, "given"),
        (lambda: splits.cold_start(DATA, 500), DataError, "more than 500 events"),
        (lambda: splits.cold_start("ratings.csv"), DataError, "Interactions.read"),
        (lambda: splits.by_time("ratings.csv"), DataError, "Interactions.read"),
        (lambda: splits.random(DATA, 1.5), SettingError, "share"),
        (lambda: splits.random(DATA, len(DATA)), DataError, "no events to train on"),
        (lambda: splits.unseen_users(DATA, 500), DataError, "no events to test"),
        (lambda: splits.by_time(DATA, at="soon"), SettingError, "not a moment"),
        (lambda: splits.by_time(Interactions.from_arrays([1], [2])), DataError, "no times"),
    ],
)
def test_impossible_splits_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_a_validation_split_says_that_it_is_the_one_short_of_events():
    split = splits.new_items(Interactions.from_arrays(range(8), ["only"] * 8))
    with pytest.raises(DataError, match="cannot be split again for validation"):
        split.validation()


def test_data_too_thin_for_a_cold_start_is_pointed_to_a_split_that_works():
    data = Interactions.from_arrays(range(8), range(8))
    with pytest.raises(DataError, match=r"no users with more than 3 events.*random split"):
        splits.cold_start(data)
    assert len(splits.random(data).test)
