"""The child process in which ranx computes. Requests and answers are pickles on its pipes."""

import pickle
import signal
import sys
import warnings
from typing import Any

import numpy as np

from coldrank.data.arrays import Doubles, Indices
from coldrank.data.rows import Rows
from coldrank.evaluation.trec import Values
from coldrank.integrations.hosts import host


def _parsed(metric: str) -> tuple[Any, Any, int]:
    """ranx's function for a metric, its depth or persistence, and its relevance level."""
    measure, depth, level = host("ranx.meta.evaluate", "ranx").extract_metric_and_params(metric)
    return host("ranx.metrics", "ranx").metric_switch(measure), depth, level


def depth_of(metric: str) -> int | None:
    _, depth, _ = _parsed(metric)
    if depth < 0:
        raise ValueError(f"the depth in {metric} is negative")
    return None if metric.startswith(("rbp", "bpref", "r-precision")) else depth or None


def evaluate(metric: str, ranked: Indices, judged: Rows) -> Doubles:
    from numba.typed import List

    function, depth, level = _parsed(metric)
    qrels, run = List(), List()
    for row, items in enumerate(ranked):
        found, (listed, grades) = items[items >= 0], judged.row(row)
        # An irrelevant item that no run holds changes nothing, but keeps bpref from 0 / 0.
        if (grades >= level).all():
            listed, grades = np.append(listed, -1), np.append(grades, 0)
        qrels.append(np.column_stack([listed, grades]).astype(float)[np.argsort(-grades)])
        run.append(np.column_stack([found, -np.arange(len(found))]).astype(float))
    return np.nan_to_num(np.asarray(function(qrels, run, depth, level), np.float64))


def fuse(runs: list[Values], method: str, norm: str | None, params: dict[str, Any]) -> Values:
    ranx = host("ranx", "ranx")
    fused = ranx.fuse([ranx_run(ranx, run) for run in runs], norm, method, params)
    return {query: dict(hits) for query, hits in fused.to_dict().items()}


def report(
    qrels: Values, runs: dict[str, Values], metrics: list[str], options: dict[str, Any]
) -> bytes:
    """Pickled apart, since reading it imports ranx."""
    ranx = host("ranx", "ranx")
    named = [ranx_run(ranx, run, name) for name, run in runs.items()]
    return pickle.dumps(ranx.compare(ranx.Qrels(qrels), named, metrics, **options))


def ranx_run(ranx: Any, run: Values, name: str | None = None) -> Any:
    """ranx's constructor fails on a run with no hits at all."""
    if any(run.values()):
        return ranx.Run(run, name=name)
    empty = ranx.Run(name=name)
    return empty.make_comparable(ranx.Qrels({query: {"any": 1} for query in run})) if run else empty


def serve() -> None:
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what an interrupt ends.
    warnings.filterwarnings("ignore", ".*unsafe cast")  # numba, compiling ranx.
    jobs: dict[str, Any] = {job.__name__: job for job in (depth_of, evaluate, fuse, report)}
    while requests.peek(1):  # type: ignore[union-attr]
        job, arguments = pickle.load(requests)
        try:
            answer = None, jobs[job](*arguments)
        except Exception as error:  # ranx reports bad settings with errors of every kind.
            answer = (str(error) or repr(error), None)  # type: ignore[assignment]
        pickle.dump(answer, answers)
        answers.flush()
