"""myFM's Bayesian probit classifier as a model, the peer for probabilities."""

import contextlib
import io
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from myfm import MyFMClassifier

from coldrank.retrieval.model import Model
from coldrank.retrieval.scorer import Scorer

ITERATIONS = 200


@dataclass(frozen=True, kw_only=True)
class MyFM(Model):
    name = "myfm"
    rank: int = 0

    @property
    def offers(self):
        return frozenset({"personal", "probability"})

    def train(self, training):
        events = training.histories
        scorer = MyFMScorer(MyFMClassifier(self.rank, random_seed=0), len(events), events.width)
        with contextlib.redirect_stderr(io.StringIO()):
            scorer.machine.fit(
                scorer.design(events.owners, events.indices),
                events.liked,
                n_iter=ITERATIONS,
                n_kept_samples=ITERATIONS * 3 // 4,
                group_shapes=[len(events) + 1, events.width],
            )
        return scorer


@dataclass(frozen=True, eq=False)
class MyFMScorer(Scorer):
    """Column 0 has no events, and stands for every user who was not in the training data."""

    machine: MyFMClassifier
    n_users: int
    width: int

    @property
    def n_items(self):
        return self.width

    def design(self, users, items):
        columns = np.stack([users + 1, self.n_users + 1 + items], axis=1).ravel()
        entries = np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)
        return sp.csr_matrix(entries, shape=(len(users), self.n_users + 1 + self.width))

    def scores(self, queries):
        raise NotImplementedError("only its probabilities are compared")

    def probability(self, queries, rows, items):
        return self.machine.predict_proba(self.design(queries.users[rows], items))
