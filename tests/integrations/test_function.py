import numpy as np
import pytest

import coldrank as cr
from coldrank.data.generate import generated
from coldrank.evaluation import compare, splits
from coldrank.integrations.function import IdFunction, MatrixFunction
from coldrank.testing import check_model

DATA = cr.Interactions.from_arrays([1, 1, 2, 2, 3], list("abbcc"), [5, 1, 4, 5, 2])


def together(likes):
    pairs = likes.T @ likes
    return lambda histories: histories @ pairs


def test_a_matrix_function_keeps_the_contract():
    check_model(MatrixFunction(together), skip=["saving_changes_nothing"])


@pytest.mark.parametrize(
    ("feedback", "expected"),
    [("liked", [1, 0, 0]), ("signed", [1, -1, 0]), ("seen", [1, 1, 0]), ("raw", [5, 1, 0])],
)
def test_feedback_fills_the_matrix(feedback, expected):
    echo = MatrixFunction(lambda events: lambda histories: histories, feedback=feedback)
    assert echo.fit(DATA).score(1, list("abc")).tolist() == expected


def test_an_id_function_sees_the_callers_ids():
    seen = []

    def score(query, items):
        seen.append(query)
        return [ord(item) for item in items]

    ranker = IdFunction(lambda train: score).fit(DATA)
    assert ranker.search(cr.Query(3, {"a": 4})).items == ["b"]
    assert ranker.score("nobody", ["c", "unknown"]).tolist() == [ord("c"), ord("a")]
    assert seen == [cr.Query(3, {"a": 4, "c": 2}), cr.Query(None, {})]


def test_both_kinds_are_judged_alike():
    def by_matrix(likes):
        return lambda histories: np.tile(likes.sum(axis=0).A1, (histories.shape[0], 1))

    def by_id(train):
        liked = train.columns()["item"][train.histories.liked].tolist()
        return lambda query, items: list(map(liked.count, items))

    models = [MatrixFunction(by_matrix), IdFunction(by_id)]
    report = compare(models, splits.unseen_users(generated(800, 50, 40), 3), "nDCG@10")
    assert report.value("by_matrix") == report.value("by_id") > 0


@pytest.mark.parametrize(("scores", "message"), [([1], "shape"), ([1, np.nan, 2], "NaN")])
def test_bad_scores_are_refused(scores, message):
    with pytest.raises(cr.DataError, match=message):
        IdFunction(lambda train: lambda query, items: scores).fit(DATA).search(1)


def test_a_function_cannot_be_saved(tmp_path):
    with pytest.raises(cr.UnsupportedError):
        MatrixFunction(together).fit(DATA).save(tmp_path / "model")


def test_a_function_that_cannot_be_calibrated_keeps_its_ranking_metrics():
    model = IdFunction(lambda train: lambda query, items: [len(item) for item in items])
    report = compare([model], splits.per_user(generated()), ["nDCG@10", "perplexity"])
    [label] = report.models
    assert report.value(label, "nDCG@10") > 0
    assert report.result(label, "perplexity").reason
