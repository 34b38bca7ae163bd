"""Fitting the default model: rehearse cold starts on a sample, then fit the experts on it all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldrank.data.arrays import Indices
from coldrank.data.histories import Histories
from coldrank.models.default.descriptions import Descriptions
from coldrank.models.default.experts import Experts
from coldrank.models.default.priors import RANKING_PRIOR
from coldrank.models.default.product import ExpertProduct
from coldrank.models.default.rehearsal import cut_times, staged
from coldrank.models.default.scorer import ColdrankScorer
from coldrank.models.default.trials import Trials, learned_exponents, tried
from coldrank.models.default.verdicts import Judges, Pairs, Verdicts
from coldrank.retrieval.abilities import Offer
from coldrank.retrieval.model import Model
from coldrank.retrieval.progress import tracked
from coldrank.retrieval.settings import Seed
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
        product = ExpertProduct(experts, learned_exponents(trials))
        verdicts = None if judges is None else Verdicts.learned(judges, pairs)
        return ColdrankScorer(product, verdicts, sum(len(found.knots) for found in trials))

    def findings(self, training: Training) -> Findings:
        users, sample = _sample(training, self.seed)
        descriptions = Descriptions.of(training.catalog)
        has_verdicts = training.has_dislikes or training.feedback.kind == "ratings"
        folds, verdict_folds = _folds(sample, RANKED_EVENTS), _folds(sample, JUDGED_EVENTS)
        cuts = cut_times(sample, folds)
        horizon = None if cuts is None else float(cuts[0] - cuts[-1]) / (len(cuts) - 1)
        trials, pairs, judges = list[Trials](), list[Pairs](), None
        rounds = verdict_folds if has_verdicts else folds
        for fold in tracked(range(rounds), "Rehearsing cold starts", rounds):
            rehearsal = staged(sample, fold, cuts, descriptions is not None, self.seed)
            visible = training.on(rehearsal.visible)
            if fold < folds:
                experts = Experts.fit(visible, users, rehearsal.visible, descriptions, horizon)
                trials += tried(ExpertProduct(experts, RANKING_PRIOR), rehearsal, training.threads)
            if has_verdicts:
                judges = Judges.fit(visible, self.seed)
                pairs.append(judges.tried(rehearsal.strangers, self.seed))
        if has_verdicts:
            judges = (judges or Judges.fit(training.on(sample), self.seed)).refined(training)
        experts = Experts.fit(training, users, sample, descriptions, horizon)
        return Findings(experts, trials, judges, pairs)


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
