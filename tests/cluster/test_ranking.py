import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import coldrank as cr
from coldrank import cluster as on_dask


@pytest.fixture(scope="module")
def model(split, tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    cr.model("item-cf").fit(split.train).save(path)
    return path


def assert_equals_local(output, model, **options):
    ranker = cr.load(model)
    local = ranker.batch_search(ranker.users, **options).to_frame().drop(columns="query")
    pd.testing.assert_frame_equal(pd.read_parquet(output), local, check_dtype=False)


def test_every_user_is_ranked_as_locally(client, model, tmp_path):
    options = {"k": 3, "exclude": ["i1", "i2"]}
    assert on_dask.rank_all(model, tmp_path / "top", users_a_part=300, **options) == 2_000
    assert_equals_local(tmp_path / "top", model, **options)
    with pytest.raises(cr.SettingError, match="exists"):
        on_dask.rank_all(model, tmp_path / "top")


def test_no_user_is_lost_or_repeated_when_a_worker_is_killed(client, model, tmp_path):
    victim = min(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(on_dask.rank_all, model, tmp_path / "top", client=client, users_a_part=4)
        while len(list(tmp_path.glob("*/finished/*"))) < 20 and not job.done():
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        assert not job.done()
        job.result()
    assert_equals_local(tmp_path / "top", model)
    assert [path.name for path in tmp_path.iterdir()] == ["top"]


def test_an_iterator_filters_every_part(client, model, tmp_path):
    best = cr.load(model).search(cr.Query()).items
    on_dask.rank_all(model, tmp_path / "top", users_a_part=1_000, exclude=iter(best))
    assert_equals_local(tmp_path / "top", model, exclude=best)


def test_users_stay_integers_after_an_update_and_an_erasure(client, tmp_path):
    ranker = cr.model("popularity").fit(cr.Interactions.from_arrays([1, 2], [7, 8]))
    ranker = ranker.updated(cr.Interactions.from_arrays([0, 4], [7, 7])).without(users=[1, 4])
    ranker.save(tmp_path / "model")
    on_dask.rank_all(tmp_path / "model", tmp_path / "top")
    assert pd.read_parquet(tmp_path / "top")[["user", "item"]].values.tolist() == [[2, 7], [0, 8]]
