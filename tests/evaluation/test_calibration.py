import numpy as np
import pytest

import coldrank as cr
from coldrank.data.generate import generated
from coldrank.evaluation import compare, splits


def test_calibration_leaves_the_ranking_alone():
    data = generated(2000, 80, 50)
    plain, wrapped = cr.model("bm25").fit(data), cr.model("calibrated", model="bm25").fit(data)
    assert list(wrapped.batch_search(plain.users)) == list(plain.batch_search(plain.users))


def test_probabilities_are_calibrated_and_beat_the_share_of_likes():
    data = generated(100_000, 3000, 1000)
    cold = [splits.cold_start(data, seed=seed).only("new user", "new item") for seed in range(4)]
    report = compare("item-cf", [cold, splits.random(data)], ["log-loss", "calibration-error"])
    share = data.histories.liked.mean()
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert report.value("item-cf", "log-loss", "random") < entropy - 0.01
    for scenario in report.scenarios:
        assert report.value("item-cf", "calibration-error", scenario) < 0.05


def test_two_events_give_their_share_of_likes():
    data = cr.Interactions.from_arrays(["u", "v"], ["a", "b"], [5, 1])
    assert cr.model("calibrated").fit(data).probability("w", ["a", "z"]) == pytest.approx(0.5)


def test_a_log_cannot_be_calibrated():
    with pytest.raises(cr.UnsupportedError, match="likes and dislikes"):
        cr.model("calibrated").fit(generated(500, 40, 30, kind="log"))
