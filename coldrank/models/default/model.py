"""Fitting the default model: rehearse cold starts on a sample, then fit the experts on it all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from coldrank.data.arrays import Array, Indices
from coldrank.data.histories import Histories
from coldrank.models.default.descriptions import Descriptions
from coldrank.models.default.experts import Experts
from coldrank.models.default.priors import RANKING_PRIOR
from coldrank.models.default.product import ExpertProduct
from coldrank.models.default.regressions import Regressions
from coldrank.models.default.rehearsal import Rehearsal, cut_times, staged
from coldrank.models.default.scorer import ColdrankScorer
from coldrank.models.default.trials import Trials, learned_exponents, tried
from coldrank.models.default.verdicts import Judges, Pairs, Verdicts
from coldrank.retrieval.abilities import Offer
from coldrank.retrieval.model import Model
from coldrank.retrieval.progress import tracked
from coldrank.retrieval.settings import Seed
from coldrank.retrieval.threads import Threads
from coldrank.retrieval.training import Shard, Training

SAMPLE_EVENTS = 2_500_000
# Small data is rehearsed several times over, until about so many events have been through it.
RANKED_EVENTS, JUDGED_EVENTS = 300_000, 1_400_000
MOST_FOLDS = 3
FEWEST_USERS_TO_REHEARSE = 25


class Findings(NamedTuple):
    """The experts, fitted on everything, and what their rehearsals leave to learn from."""

    experts: Experts
    trials: list[Trials]
    judges: Judges | None
    pairs: list[Pairs]


@dataclass(frozen=True, kw_only=True)
class Coldrank(Model):
    """A product of experts whose exponents depend on how much is known of the user and the item."""

    name = "coldrank"
    seed: Seed = 0

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({"personal", "probability", "rating", "ask", "explore", "sharded"})

    def train(self, training: Training) -> ColdrankScorer:
        experts, trials, judges, pairs = self.findings(training)
        product = ExpertProduct(experts, learned_exponents(trials, training.threads))
        verdicts = None if judges is None else Verdicts.learned(judges, pairs, training.threads)
        return ColdrankScorer(product, verdicts, sum(len(found.knots) for found in trials))

    def findings(self, training: Training) -> Findings:
        users, sample = _sample(training, self.seed)
        stage = Stage(users, sample, Descriptions.of(training.catalog), self.seed)
        jobs: list[Callable[[Threads], Any]] = [stage.trials, partial(Regressions.fit, sample)]
        if training.has_dislikes or training.feedback.kind == "ratings":
            jobs.append(stage.judged)
        trials, regressions, *judged = training.shards.aside(jobs)
        judges, pairs = judged[0] if judged else (None, [])
        judges = None if judges is None else judges.refined(training)
        experts = Experts.fit(training, users, sample, regressions, *stage.context)
        return Findings(experts, trials, judges, pairs)


@dataclass(frozen=True, eq=False)
class Stage:
    """All that rehearsing needs: the histories of some `users`, and the descriptions of items."""

    users: Indices
    sample: Histories
    descriptions: Descriptions | None
    seed: int

    @cached_property
    def cuts(self) -> Array | None:
        return cut_times(self.sample, _folds(self.sample, RANKED_EVENTS))

    @property
    def context(self) -> tuple[Descriptions | None, float | None]:
        """The descriptions, and the horizon: the mean time between cuts."""
        return self.descriptions, None if self.cuts is None else -float(np.diff(self.cuts).mean())

    def trials(self, threads: Threads) -> list[Trials]:
        found = []
        for rehearsal in self._rehearsals(RANKED_EVENTS, "Rehearsing cold starts"):
            visible = rehearsal.visible
            training = Training.local(visible, None, threads)
            regressions = Regressions.fit(visible, threads)
            experts = Experts.fit(training, self.users, visible, regressions, *self.context)
            found += tried(ExpertProduct(experts, RANKING_PRIOR), rehearsal, threads)
        return found

    def judged(self, threads: Threads) -> tuple[Judges, list[Pairs]]:
        """The last rehearsal's judges, and what those of each made of its hidden events."""
        judges, pairs = None, []
        for rehearsal in self._rehearsals(JUDGED_EVENTS, "Rehearsing verdicts"):
            judges = Judges.fit(Training.local(rehearsal.visible, None, threads), self.seed)
            pairs.append(judges.tried(rehearsal.strangers, self.seed))
        return judges or Judges.fit(Training.local(self.sample, None, threads), self.seed), pairs

    def _rehearsals(self, events: int, label: str) -> Iterator[Rehearsal]:
        folds, described = _folds(self.sample, events), self.descriptions is not None
        for fold in tracked(range(folds), label, folds):
            yield staged(self.sample, fold, self.cuts, described, self.seed)


def _folds(sample: Histories, events: int) -> int:
    if np.count_nonzero(sample.lengths > 1) < FEWEST_USERS_TO_REHEARSE:
        return 0
    return int(np.clip(round(events / len(sample.values)), 1, MOST_FOLDS))


def _sample(training: Training, seed: int) -> tuple[Indices, Histories]:
    """A bounded share of the users, with their numbers, by which they can later be erased."""
    parts = training.shards.map(_sample_shard, SAMPLE_EVENTS / training.n_events, seed)
    users, histories = zip(*parts, strict=True)
    return np.concatenate(users), Histories.concatenated(histories)


def _sample_shard(shard: Shard, share: float, seed: int) -> tuple[Indices, Histories]:
    draws = np.random.default_rng([seed, shard.number]).random(len(shard.histories))
    rows = np.flatnonzero(draws < share)
    return (shard.first_user + rows).astype(np.int32), shard.histories.take(rows)
