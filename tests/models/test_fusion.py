from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import coldrank as cr
from coldrank.data.generate import generated
from coldrank.testing import check_model
from tests.models.dense_data import as_query, interactions, random_ratings, score_table

K = 4


def ratings_without_ties(*shape, seed):
    ratings = random_ratings(*shape, seed=seed)
    return ratings - (ratings > 0) * np.random.default_rng(seed).uniform(0, 0.1, shape) * (
        ratings > 1
    )


RATINGS = ratings_without_ties(25, 12, seed=0)
STRANGERS = ratings_without_ties(3, 12, seed=1)
ITEMS = range(12)


def nearest(rows, others, skip_diagonal=False):
    """Cosines, with all but each row's K largest set to 0."""
    cosines = rows @ others.T / np.outer(*(np.linalg.norm(each, axis=1) for each in (rows, others)))
    if skip_diagonal:
        np.fill_diagonal(cosines, 0)
    return cosines * (cosines >= np.sort(cosines)[:, [-K]])


NEAR_USERS, NEAR_ITEMS = nearest(STRANGERS, RATINGS), nearest(RATINGS.T, RATINGS.T, True)


def fitted(name, ratings=RATINGS, **settings):
    return cr.model(name, feedback="raw", **{"neighbours": K, **settings}).fit(
        interactions(ratings)
    )


def sources(query, item):
    """For SUR, SIR and SUIR, each rating's row, its item, and the two similarities."""
    users, items = np.flatnonzero(NEAR_USERS[query]), np.flatnonzero(NEAR_ITEMS[item])
    theirs = [(RATINGS[user], NEAR_USERS[query, user]) for user in users]
    similar = [(other, NEAR_ITEMS[item, other]) for other in items]
    blocks = (theirs, [(item, 1)]), ([(STRANGERS[query], 1)], similar), (theirs, similar)
    return [[(row, j, a, b) for (row, a), (j, b) in product(*block) if row[j]] for block in blocks]


@pytest.mark.parametrize(("users", "both"), [(0.7, 0.7), (1, 0), (0, 0)])
def test_fusion_predicts_as_the_formula(users, both):
    ranker = fitted("similarity-fusion", users=users, both=both, rank_by="rating")
    overall = RATINGS[RATINGS > 0].mean()
    means = (RATINGS.sum(axis=0) + 2 * overall) / ((RATINGS > 0).sum(axis=0) + 2)
    shares = users * (1 - both), (1 - users) * (1 - both), both
    weighings = (lambda a, b: a, lambda a, b: b, lambda a, b: (a**-2 + b**-2) ** -0.5)
    found = score_table(ranker, STRANGERS)
    for query, item in product(range(3), ITEMS):
        own, estimates = STRANGERS[query][STRANGERS[query] > 0].mean(), []
        for events, share, weigh in zip(sources(query, item), shares, weighings, strict=True):
            votes = [
                r[j] - (r[r > 0].mean() - own) - (means[j] - means[item]) for r, j, *_ in events
            ]
            if votes and share:
                estimates.append(
                    (np.average(votes, weights=[weigh(*e[2:]) for e in events]), share)
                )
        values, weights = zip(*estimates or [(own + means[item] - overall, 1)], strict=True)
        assert found[query, item] == pytest.approx(np.average(values, weights=weights), abs=1e-4)


def test_fusion_ranks_by_the_fused_likes():
    users, items = (each / each.sum(axis=1, keepdims=True) for each in (NEAR_USERS, NEAR_ITEMS))
    theirs = users @ (RATINGS >= 4)
    expected = 0.8 * (0.6 * theirs + 0.4 * (STRANGERS >= 4) @ items) + 0.2 * theirs @ items
    found = score_table(fitted("similarity-fusion", users=0.6, both=0.2), STRANGERS)
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("space", "used"), [("user", [0]), ("item", [1]), ("unified", [0, 1, 2])])
def test_parzen_predicts_the_mean_under_the_kernels(space, used):
    ranker = fitted("parzen", space=space, user_bandwidth=0.3, item_bandwidth=0.5)
    stranger = (0 in used) * np.exp(-1 / 0.3) + (1 in used) * np.exp(-1 / 0.5)
    for query, item in product(range(3), ITEMS):
        events = [event for source in used for event in sources(query, item)[source]]
        weights = [np.exp(-(1 - a) / 0.3 - (1 - b) / 0.5) for *_, a, b in events]
        votes = [*(row[j] for row, j, *_ in events), RATINGS[RATINGS > 0].mean()]
        found = ranker.rating(as_query(STRANGERS[query]), [item])
        assert_allclose(found, np.average(votes, weights=[*weights, stranger]), rtol=1e-4)


def test_parzen_ranks_by_the_kernel_mass_of_likes():
    users = np.exp((NEAR_USERS - 1) / 0.3) * (NEAR_USERS > 0)
    items = np.exp((NEAR_ITEMS - 1) / 0.5) * (NEAR_ITEMS > 0)
    expected = (users @ (RATINGS >= 4) + (STRANGERS >= 4)) @ (items + np.eye(12))
    found = score_table(
        fitted("parzen:space=unified", user_bandwidth=0.3, item_bandwidth=0.5), STRANGERS
    )
    assert_allclose(found[STRANGERS == 0], expected[STRANGERS == 0], rtol=1e-4)


@pytest.mark.parametrize("ratings", [RATINGS, RATINGS.round()], ids=["continuous", "stars"])
def test_parzens_distribution_has_its_rating_as_mean(ratings):
    ranker = fitted("parzen:space=unified", ratings)
    chances = ranker.rating_distribution(0, ITEMS)
    assert 5 <= len(chances) <= 21
    mean = sum(level * chance for level, chance in chances.items())
    assert_allclose(mean, ranker.rating(0, ITEMS), rtol=1e-4)


def test_the_learned_bandwidth_narrows_when_the_window_takes_in_everyone():
    def learned(neighbours):
        ranker = cr.Parzen(space="user", neighbours=neighbours).fit(generated(8000, 300, 200))
        return ranker.summary()["user bandwidth"]

    assert learned(300) < learned(10)


def test_a_given_bandwidth_is_kept():
    assert fitted("parzen", user_bandwidth=0.79).summary()["user bandwidth"] == 0.79


@pytest.mark.parametrize(
    "spec", ["similarity-fusion", "parzen:space=unified,user_bandwidth=1,item_bandwidth=1"]
)
def test_an_update_equals_a_refit(spec):
    early = RATINGS.copy()
    early[20:], early[:, -1] = 0, 0
    updated = fitted(spec, early, neighbours=99).updated(interactions(RATINGS - early))
    refit = fitted(spec, neighbours=99)
    assert_allclose(score_table(updated, STRANGERS), score_table(refit, STRANGERS), atol=1e-4)
    assert_allclose(updated.rating(24, ITEMS), refit.rating(24, ITEMS), atol=1e-3)


@pytest.mark.parametrize("spec", ["parzen:space=unified", "parzen:space=item"])
def test_each_space_keeps_the_contract(spec):
    check_model(spec)
