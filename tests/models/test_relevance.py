import numpy as np
import pytest
from numpy.testing import assert_allclose

import coldrank as cr
from coldrank.data.rows import Rows
from coldrank.models.relevance import clusters
from coldrank.testing import check_model
from tests.models.dense_data import as_query, interactions, random_ratings, score_table

RATINGS = random_ratings(30, 14)
LIKES = (RATINGS >= 4).astype(float)
STRANGERS = random_ratings(6, 14, seed=1)
USERS, ITEMS = RATINGS.shape


def fitted(name, ratings=RATINGS, **settings):
    return cr.model(name, **{"neighbours": 1000, **settings}).fit(interactions(ratings))


def test_uir_item_orders_as_the_smoothed_query_likelihood():
    pairs, sizes = LIKES.T @ LIKES, LIKES.sum(axis=0)
    j_given_i = 0.7 * pairs / sizes + 0.3 * sizes[:, None] / USERS
    history = STRANGERS >= 4
    constant = history @ np.log(0.3 * sizes / USERS)
    expected = history @ np.log(j_given_i) + np.log(sizes / USERS) - constant[:, None]
    found = score_table(fitted("uir-item", smoothing=0.3), STRANGERS)
    assert_allclose(found[~history], expected[~history], atol=1e-4)


def test_uir_user_follows_the_formula():
    history = (STRANGERS >= 4).astype(float)
    v_given_u = history @ LIKES.T / history.sum(axis=1, keepdims=True)
    expected = np.log1p(0.7 * v_given_u / (0.3 * LIKES.sum(axis=1) / ITEMS)) @ LIKES
    assert_allclose(score_table(fitted("uir-user", smoothing=0.3), STRANGERS), expected, rtol=1e-4)


def test_relevance_bm25_without_saturation_is_naive_bayes():
    assert (LIKES.T @ LIKES == 0).any()
    found = score_table(fitted("relevance-bm25", k3=0, strength=2, absences=True), STRANGERS)
    shares = (LIKES.sum(axis=0) + 0.5) / (USERS + 1)
    for history, scores in zip(STRANGERS >= 4, found, strict=True):
        for item in np.flatnonzero(~history):
            joint = []
            for label, prior in ((1, shares[item]), (0, 1 - shares[item])):
                members = LIKES[LIKES[:, item] == label]
                rates = (members.sum(axis=0) + 2 * shares) / (len(members) + 2)
                joint.append(prior * np.delete(np.where(history, rates, 1 - rates), item).prod())
            assert scores[item] == pytest.approx(np.log(joint[0] / joint[1]), abs=1e-4)


def test_relevance_bm25_saturates_the_counts_of_a_log():
    ranker = cr.RelevanceBM25(k3=2).fit(cr.Interactions.from_arrays(*np.nonzero(LIKES)))
    prior, once, often = (ranker.score(cr.Query(history=h), range(1, 9)) for h in ({}, [0], {0: 6}))
    assert (once != prior).any()
    assert_allclose((often - prior) / (6 / 8), (once - prior) / (1 / 3), atol=1e-4)


def language_models(ratings, smoothing):
    background = ratings.sum(axis=0) / ratings.sum()
    return (1 - smoothing) * ratings / ratings.sum(axis=1, keepdims=True) + smoothing * background


def rm1(models, history):
    joint = models[:, history].prod(axis=1) @ models
    return joint / joint.sum()


def rm2(models, history):
    joint = models[:, history].T @ models
    return np.log(joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)


RELEVANCE_MODELS = [("rm1:temper=0", rm1), ("rm2", rm2)]


@pytest.mark.parametrize(("name", "formula"), RELEVANCE_MODELS)
def test_relevance_models_over_the_nearest_users(name, formula):
    ratings, strangers = random_ratings(30, 60), random_ratings(4, 60, seed=1)
    ranker = fitted(name, ratings, smoothing=0.4, feedback="raw", neighbours=5)
    models = language_models(ratings, 0.4)
    for row, scores in zip(strangers, score_table(ranker, strangers), strict=True):
        nearest = np.argsort(-(ratings @ row) / np.linalg.norm(ratings, axis=1))[:5]
        assert_allclose(scores, formula(models[nearest], row > 0), rtol=1e-3)


@pytest.mark.parametrize(("name", "formula"), RELEVANCE_MODELS)
def test_relevance_models_over_a_users_cluster_leave_the_user_out(name, formula):
    ratings = np.kron(np.eye(2), np.ones((10, 12))) * random_ratings(20, 24, share=0.85)
    ratings[10, :12], ratings[0, 23] = 0, 1
    ratings[:, ratings.sum(axis=0) == 0] = 1
    ranker = fitted(name, ratings, smoothing=0.4, feedback="raw", clusters=2)
    expected = formula(language_models(ratings, 0.4)[1:10], ratings[0] > 0)
    assert_allclose(ranker.score(0, range(24)), expected, rtol=1e-3)
    assert_allclose(ranker.score(as_query(ratings[0]), range(24)), expected, rtol=1e-3)


def test_ppc_lowers_its_error_and_keeps_its_constraints(monkeypatch):
    from scipy.sparse import csr_array

    errors = []
    for rounds in (1, 10, 100):
        monkeypatch.setattr(clusters, "ROUNDS", rounds)
        centres, shares = clusters.factorised(Rows.from_scipy(csr_array(RATINGS)), 4, seed=0)
        assert min(centres.min(), shares.min()) >= 0
        assert_allclose(shares.sum(axis=1), 1)
        errors.append(np.square(RATINGS - shares @ centres.T).sum())
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.8 * errors[0]


@pytest.mark.parametrize("name", ["uir-item", "uir-user", "relevance-bm25", "rm1", "rm2"])
def test_an_update_equals_a_refit(name):
    early = RATINGS.copy()
    early[25:], early[:, -1] = 0, 0
    updated = fitted(name, early).updated(interactions(RATINGS - early))
    expected = score_table(fitted(name), STRANGERS)
    assert_allclose(score_table(updated, STRANGERS), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["uir-user", "rm1", "rm2"])
def test_erasing_users_equals_a_refit(name):
    erased = fitted(name).without(users=range(25, 30))
    expected = score_table(fitted(name, RATINGS[:25]), STRANGERS)
    assert_allclose(score_table(erased, STRANGERS), expected, atol=1e-4)


def test_the_centre_of_an_erased_loner_goes():
    ratings = np.pad(np.full((6, 4), 5.0), (0, 1))
    ratings[6, 4] = 5
    ranker = fitted("rm2", ratings, clusters=2)
    loner = ranker.collection.item_indices([4])
    assert ranker.scorer.models.clusters.centres[loner].max() > 0.5
    assert ranker.without(users=[6]).scorer.models.clusters.centres[loner].max() < 0.01


@pytest.mark.parametrize("spec", ["rm1:feedback=raw", "rm2:feedback=raw,clusters=2"])
def test_negative_ratings_are_no_probabilities(spec):
    votes = cr.Interactions.from_arrays([1, 1, 2], ["a", "b", "a"], [1, -1, 1])
    with pytest.raises(cr.UnsupportedError, match="feedback='liked'"):
        cr.model(spec).fit(votes)


@pytest.mark.parametrize("spec", ["rm1:clusters=2", "rm2:clusters=2"])
def test_clusters_keep_the_contract(spec):
    check_model(spec)
