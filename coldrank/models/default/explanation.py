"""Saying what a score is made of, and which experts carry the weight."""

import numpy as np

from coldrank.data.arrays import Array, Doubles
from coldrank.data.histories import Histories
from coldrank.data.rows import Rows
from coldrank.models.default import kernels
from coldrank.models.default.experts import GENERAL, PRESENT, Experts
from coldrank.models.default.exponents import USER_KNOTS, knot_shares, user_positions
from coldrank.models.default.kernels import PERSONAL, Postings
from coldrank.models.default.product import (
    FEATURES,
    FIRST_GENERAL,
    LINEAR,
    N_PERSONAL,
    ExpertProduct,
    with_linear,
)
from coldrank.retrieval.results import Part

GROUP_NAMES = {
    kernels.GROUPS: "users with a similar history",
    kernels.SECOND_STEP: "fans of what similar users like",
}
# The summary's rows: a user knot and an item knot.
SUMMARISED = {
    "no history": (0, 3),
    "1 event": (1, 3),
    "10 events": (3, 3),
    "100 events": (5, 3),
    "10 events, item with 3": (3, 1),
    "10 events, item with none": (3, 0),
}
SMALLEST_SHOWN = 0.05


def explained(product: ExpertProduct, query: Histories, item: int) -> list[Part]:
    """An expert's part is its log-score times its exponent, shared out as its evidence was."""
    experts = product.experts
    shares = knot_shares(user_positions(query.lengths), len(USER_KNOTS))[0]
    general = experts.general[:, item].copy()
    general[len(GENERAL) :] *= product.presence(query)[0]
    logs = np.concatenate([with_linear(product.personal_features(query)[1][0, :, item]), general])
    values = logs * product.powers_at(shares, item)[: len(logs)]
    values[: len(LINEAR)] += values[N_PERSONAL:FIRST_GENERAL]
    parts = [
        Part("prior", "", float(value), name)
        for name, value in zip(FEATURES[FIRST_GENERAL:], values[FIRST_GENERAL:], strict=False)
        if value
    ]
    for expert in np.flatnonzero(values[:N_PERSONAL]).tolist():
        sources, evidence = _sources(experts, query, item, expert)
        amounts = (values[expert] * evidence / evidence.sum()).tolist()
        named = zip(sources, amounts, strict=True)
        parts += [Part(*source, amount, PERSONAL[expert]) for source, amount in named]
    return parts or [Part("prior", "", 0.0)]


def _sources(
    experts: Experts, query: Histories, item: int, expert: int
) -> tuple[list[tuple[str, object]], Doubles]:
    """The kind and name of each thing that gave an expert evidence for an item, and how much."""
    tables, likes = experts.tables, query.liked.astype(np.float64)
    if expert in GROUP_NAMES:
        return [("group", GROUP_NAMES[expert])], np.ones(1)
    if expert == kernels.CONTENT:
        assert experts.descriptions is not None
        terms, own = experts.descriptions.vectors.row(item)
        profile = likes @ _entries(tables.item_terms, query.indices, terms)
        names = [experts.descriptions.vocabulary.named(term) for term in terms]
        return list(names), profile * own * tables.term_weights[terms]
    if expert in (kernels.ON_LIKES, kernels.ON_EVENTS):
        slots, which = tables.head_slots[query.indices], expert - kernels.ON_LIKES
        evidence = tables.regressions[which, slots, tables.head_slots[item]] * (slots >= 0)
        evidence = evidence * (1 if which else likes)
    else:
        lookalikes = (
            tables.added_lookalikes if item in tables.revised else tables.trained_lookalikes
        )
        walks = tables.trained_walks, tables.added_walks
        layers = [lookalikes] if expert == kernels.LOOKALIKES else walks
        evidence = likes * np.ravel(sum(_entries(each, query.indices, [item]) for each in layers))
    return [("item", known) for known in query.indices.tolist()], evidence.astype(np.float64)


def _entries(postings: Postings, rows: Array, columns: Array | list[int]) -> Doubles:
    """A dense table of these rows and columns, the latter in ascending order."""
    taken = Rows(*postings, 0).take(rows)
    taken = taken.where(np.isin(taken.indices, columns))
    table = np.zeros((len(rows), len(columns)))
    table[taken.owners, np.searchsorted(columns, taken.indices)] = taken.values
    return table


def weight_of_experts(product: ExpertProduct) -> dict[str, str]:
    """The exponents of the experts that have anything to say, largest first."""
    experts, lines = product.experts, {}
    silent = {"offset", "present offset"}
    if experts.trend is None:
        silent |= set(PRESENT)
    if experts.descriptions is None:
        silent |= {"content"}
    if len(experts.regressions.weights) < 2:
        silent |= {"regression on events", "approval"}
    for label, (user_knot, item_knot) in SUMMARISED.items():
        speaking = set(FEATURES) - silent - set(FEATURES[:FIRST_GENERAL] if user_knot == 0 else ())
        if item_knot == 0:
            speaking &= {"content"}
        elif item_knot > 1:
            speaking -= {"item groups", "expected popularity"}
        exponents = zip(product.exponents[user_knot, :, item_knot].tolist(), FEATURES, strict=True)
        shown = [
            f"{name} {exponent:.2f}"
            for exponent, name in sorted(exponents, reverse=True)
            if name in speaking and abs(exponent) >= SMALLEST_SHOWN
        ]
        if shown:
            lines[f"exponents, {label}"] = ", ".join(shown)
    return lines
