"""Fitting the default model: rehearse cold starts on a sample, then fit the experts on it all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from coldrank.models.default.product import ExpertProduct
from coldrank.models.default.regressions import Regressions
from coldrank.models.default.scorer import ColdrankScorer
from coldrank.models.default.stage import Stage
from coldrank.retrieval.abilities import Offer
from coldrank.retrieval.model import Model
from coldrank.retrieval.settings import Seed
from coldrank.retrieval.threads import Threads, serial_blas
from coldrank.retrieval.training import Training


@dataclass(frozen=True, kw_only=True)
class Coldrank(Model):
    """A product of experts whose exponents depend on how much is known of the user and the item."""

    name = "coldrank"
    seed: Seed = 0

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset({"personal", "probability", "rating", "ask", "explore", "sharded"})

    @serial_blas()
    def train(self, training: Training) -> ColdrankScorer:
        stage = Stage.of(training, self.seed)
        has_verdicts = training.has_dislikes or training.feedback.kind == "ratings"
        jobs: list[Callable[[Threads], Any]] = [
            stage.exponents,
            stage.verdicts if has_verdicts else lambda _: None,
            partial(Regressions.fit, stage.sample),
        ]
        (exponents, n_lists), verdicts, regressions = training.shards.aside(jobs)
        if has_verdicts:
            verdicts = replace(verdicts, judges=verdicts.judges.refined(training))
        experts = stage.experts(training, stage.sample, regressions)
        return ColdrankScorer(ExpertProduct(experts, exponents), verdicts, n_lists)
