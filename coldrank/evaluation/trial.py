"""One model on one split: fit it once, then measure it in each scenario."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from coldrank.data.arrays import Array, Doubles, Floats, Indices, Longs, Mask
from coldrank.data.catalog import Catalog
from coldrank.data.histories import Histories
from coldrank.data.rows import Rows
from coldrank.data.splits import Scenario, Split
from coldrank.errors import ColdrankError, UnsupportedError
from coldrank.evaluation.judgements import Relevance, graded, with_relevant
from coldrank.evaluation.metrics import (
    CalibrationError,
    Coverage,
    EventMetric,
    Metric,
    calibration_bins,
)
from coldrank.models.calibration import Calibrated
from coldrank.models.grouping import Groups, describe_groups
from coldrank.retrieval.model import Model
from coldrank.retrieval.query import Basis, Queries
from coldrank.retrieval.ranker import QUERIES_A_JOB, Ranker
from coldrank.retrieval.results import Run
from coldrank.retrieval.threads import Threads
from coldrank.retrieval.topk import Selection
from coldrank.retrieval.training import Training

Candidates: TypeAlias = Literal["all", "test", "judged"]

RANKS_A_JOB = 2**22


@dataclass(frozen=True)
class Plan:
    """What every trial of one comparison has in common."""

    metrics: tuple[Metric, ...]
    relevance: Relevance
    candidates: Candidates
    depth: int | None
    keep_runs: bool
    catalog: Catalog | None
    threads: int | None

    def predicting(self, what: str) -> list[Any]:
        return [each for each in self.metrics if getattr(each, "predicts", None) == what]

    @property
    def of_rankings(self) -> list[Any]:
        return [m for m in self.metrics if not isinstance(m, EventMetric | CalibrationError)]


@dataclass(frozen=True, eq=False)
class Sums:
    """For each of a scenario's test users, a metric's total and the number of its terms."""

    totals: Doubles
    counts: Doubles


@dataclass(eq=False)
class Outcome:
    """What one scenario showed, by the name of the metric. `known` is each user's events."""

    known: Longs
    sums: dict[str, Sums] = field(default_factory=dict)
    coverage: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    bins: Doubles | None = None
    run: Run | None = None
    queries: int = 0
    query_seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Trial:
    """An outcome for each scenario, or else the reason why the model could not run."""

    outcomes: tuple[Outcome, ...] = ()
    reason: str = ""
    fit_seconds: float = 0.0
    calibrated: bool = False
    groups: Groups | None = None


def run_trial(model: Model, split: Split, plan: Plan) -> Trial:
    """The unit of work that an executor spreads. Its arguments and its result can be pickled."""
    try:
        started = time.perf_counter()
        ranker = model.fit(split.train, catalog=plan.catalog, threads=plan.threads)
        fit_seconds = time.perf_counter() - started
        groups = _groups(ranker)
        with Threads(plan.threads) as pool:
            known = ranker.collection
            training = Training.local(known.store.base, known.catalog, pool, known.counts)
            lacking = _lacking(model, training)
            wanted = bool(plan.predicting("probability")) and "probability" not in lacking
            wrapped = wanted and "probability" not in model.offers
            if wrapped:
                wrapper = Calibrated(model=model)
                try:
                    scorer = wrapper.around(ranker.scorer, training)
                    ranker = replace(ranker, model=wrapper, scorer=scorer)
                except UnsupportedError as error:
                    lacking["probability"], wrapped = str(error), False
            outcomes = [
                _Test(ranker, each, plan, pool).outcome(lacking) for each in split.scenarios
            ]
    except (ColdrankError, MemoryError) as error:
        return Trial(reason=str(error) or "out of memory")
    return Trial(tuple(outcomes), "", fit_seconds, wrapped, groups)


def _groups(ranker: Ranker) -> Groups | None:
    """The groups found, with items by title. Reports get passed on, so no user is named."""
    try:
        found = describe_groups(ranker)
    except UnsupportedError:
        return None

    def titles(items: list[Any]) -> list[str]:
        return list(map(str if ranker.catalog is None else ranker.catalog.title, items))

    return replace(
        found,
        user_groups=[
            replace(each, members=[], likes=titles(each.likes), dislikes=titles(each.dislikes))
            for each in found.user_groups
        ],
        item_groups=[replace(each, members=titles(each.members)) for each in found.item_groups],
    )


def _lacking(model: Model, training: Training) -> dict[str, str]:
    """The predictions that cannot be judged, each with the reason."""
    reasons = {}
    if not training.has_dislikes:
        reasons["probability"] = "probabilities are judged on data with both likes and dislikes"
    if "rating" not in model.offers:
        reasons["rating"] = f"{model.name} predicts no rating"
    return reasons


class _Test:
    """A scenario in the index space of one ranker."""

    def __init__(self, ranker: Ranker, scenario: Scenario, plan: Plan, pool: Threads) -> None:
        self.ranker, self.scenario, self.plan, self.pool = ranker, scenario, plan, pool
        self.known = ranker.collection
        self.events = scenario.test.histories_over(self.known.items)
        self.queries = self._queries()

    def outcome(self, lacking: dict[str, str]) -> Outcome:
        outcome = Outcome(self.queries.lengths)
        if self.plan.of_rankings or self.plan.keep_runs:
            self._judge_rankings(outcome)
        for what in ("probability", "rating"):
            metrics = self.plan.predicting(what)
            if what in lacking:
                outcome.reasons |= {each.name: lacking[what] for each in metrics}
            elif metrics and len(self.events):
                self._judge_predictions(what, outcome)
        return outcome

    def _queries(self) -> Queries:
        users, given, store = self.scenario.test.users, self.scenario.given, self.known.store
        if given is None:
            return store.queries(self.known.users.find_all(users))
        histories = given.histories_over(self.known.items).take(given.users.find_all(users))
        # As in `search`, a history that comes with a query happens now.
        return Queries.of(replace(histories, times=store.now(len(histories.values))))

    def _judge_predictions(self, what: str, outcome: Outcome) -> None:
        def predict(start: int) -> Floats:
            stop = min(start + QUERIES_A_JOB, len(self.events))
            events: Histories = self.events.block(start, stop)
            pairs = self.queries.block(start, stop), events.owners, events.indices
            return np.asarray(getattr(self.ranker.scorer, what)(*pairs))

        blocks = self.pool.map(predict, range(0, len(self.events), QUERIES_A_JOB))
        predicted = np.concatenate(list(blocks), dtype=np.float64)
        if what == "rating":
            predicted = predicted.clip(*self.known.feedback.bounds)
        else:
            outcome.bins = calibration_bins(predicted, self.events)
        for each in self.plan.predicting(what):
            if isinstance(each, EventMetric):
                totals = np.bincount(self.events.owners, each.of_events(predicted, self.events))
                outcome.sums[each.name] = Sums(
                    totals.astype(float), self.events.lengths.astype(float)
                )

    def _judge_rankings(self, outcome: Outcome) -> None:
        grades, pools = graded(self.events, self.plan.relevance), self._pools()
        users, pool_of = with_relevant(grades), self.scenario.pool_of
        if not len(users):
            return
        depth = self._depth(int(pools.sum(axis=1).max()))
        size = max(1, min(QUERIES_A_JOB, RANKS_A_JOB // depth))
        groups = [users[pool_of[users] == pool] for pool in range(len(pools))]
        jobs = [group[at : at + size] for group in groups for at in range(0, len(group), size)]
        places = np.where(pools, self.known.places, np.int32(-1))

        def rank(rows: Array) -> tuple[Indices, Floats]:
            queries = self.queries.take(rows)
            only: Rows | None = grades.take(rows) if self.plan.candidates == "judged" else None
            allowed = Selection(
                depth, self.known.tie_order, places[pool_of[rows[0]]], queries, only
            )
            return self.ranker.scorer.top(queries, allowed)

        covering = [each for each in self.plan.of_rankings if isinstance(each, Coverage)]
        judging = [each for each in self.plan.of_rankings if not isinstance(each, Coverage)]
        values = np.zeros((len(judging), len(grades)))
        shown = np.zeros((len(covering), grades.width + 1), bool)  # The last takes the padding.
        kept = []
        # A round at a time: deep rankings are never all in memory, and only ranking is timed.
        for first in range(0, len(jobs), 2 * self.pool.count):
            batch, started = jobs[first : first + 2 * self.pool.count], time.perf_counter()
            tables = list(self.pool.map(rank, batch))
            outcome.query_seconds += time.perf_counter() - started
            kept += tables if self.plan.keep_runs else []
            for rows, (ranked, _) in zip(batch, tables, strict=True):
                judged = grades.take(rows)
                for each, row in zip(judging, values, strict=True):
                    try:
                        row[rows] = each(ranked[:, : each.depth], judged)
                    except ColdrankError as error:  # One metric's refusal spares the others.
                        outcome.reasons[each.name] = str(error)
                for each, row in zip(covering, shown, strict=True):
                    row[ranked[:, : each.depth]] = True

        outcome.queries = len(users)
        counts = np.bincount(users, minlength=len(grades)).astype(float)
        outcome.sums |= {m.name: Sums(row, counts) for m, row in zip(judging, values, strict=True)}
        n_candidates = pools[np.unique(pool_of[users])].any(axis=0).sum()
        for each, row in zip(covering, shown, strict=True):
            outcome.coverage[each.name] = float(row[:-1].sum() / n_candidates)
        if kept:
            outcome.run = self._run(np.concatenate(jobs), kept)

    def _pools(self) -> Mask:
        """The scenario's candidates. An item that only the catalogue knows could not be tested."""
        pools = np.zeros((len(self.scenario.pools), len(self.known.items)), bool)
        pools[:, self.known.items.find_all(self.scenario.test.items)] = self.scenario.pools
        if self.plan.candidates != "all":
            pools &= np.bincount(self.events.indices, minlength=self.events.width) > 0
        return pools

    def _depth(self, n_candidates: int) -> int:
        if self.plan.candidates == "judged":
            n_candidates = int(self.events.lengths.max())
        whole = self.plan.depth or n_candidates
        wanted = [each.depth or whole for each in self.plan.of_rankings] or [whole]
        return min(max(*wanted, self.plan.depth or 1), n_candidates)

    def _run(self, rows: Array, tables: list[tuple[Indices, Floats]]) -> Run:
        order = np.argsort(rows)
        items, scores = (np.concatenate(parts)[order] for parts in zip(*tables, strict=True))
        personal: Basis = "user" if self.scenario.given is None else "history"
        bases: list[Basis] = [personal if n else "prior" for n in self.queries.lengths[rows[order]]]
        users = self.scenario.test.users.values[rows[order]].tolist()
        return Run(users, bases, self.known.items, items, scores)
