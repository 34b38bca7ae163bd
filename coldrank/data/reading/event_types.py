"""What views, carts and purchases count for."""

import numpy as np

from coldrank.data.reading.cells import Cells
from coldrank.data.reading.numbers import VERDICTS, Distinct, Values, meanings_of
from coldrank.data.reading.options import EventOptions
from coldrank.data.reading.table import Table, shown

_VIEW = """view views viewed pageview pageviewed pv productview productviewed viewedproduct viewitem
    detail click clicked productclicked selectitem play listen watch"""
_WISH = """cart addtocart addedtocart productadded productaddedtocart basket addtobasket wishlist
    addtowishlist fav favorite favourite save share begincheckout checkoutstarted"""
_BUY = """buy bought purchase purchased order ordered ordercompleted orderedproduct transaction
    checkout checkoutcompleted"""
USUAL_WEIGHTS = {
    word: weight
    for words, weight in ((_VIEW, 1.0), (_WISH, 3.0), (_BUY, 5.0))
    for word in words.split()
}


def holds_event_types(cells: Cells) -> bool:
    return bool(Distinct.of(cells.slice(0, 1000)).looked_up(USUAL_WEIGHTS)[0].any())


def weighed(table: Table, name: str, counts: Values | None, options: EventOptions) -> Values:
    """Each row's weight, by its type in the column `name`, times its count."""
    types = Distinct.of(table.columns[name])
    given = {
        text: weight or np.nan for text, weight in meanings_of(options.weights, "weights").items()
    }
    factors = np.ones(len(table))
    if counts is not None:
        # Views have no quantity, and some exports write that as 0.
        is_counted = np.bincount(types.codes, counts.numbers != 0) > 0
        counted = table.settled("counted types", types.texts.filter(is_counted).to_pylist)
        is_counted |= np.isin(types.texts.to_pylist(), counted)
        factors = np.where(is_counted[types.codes], counts.numbers, 1)
    is_verdict, verdicts = types.looked_up(VERDICTS)
    are_verdicts = table.settled("types are verdicts", lambda: not given and is_verdict.all())
    if are_verdicts and is_verdict.all():
        return Values(verdicts[types.codes] * factors, are_verdicts=True)
    is_known, weights = types.looked_up(VERDICTS if are_verdicts else USUAL_WEIGHTS | given)
    if not is_known.all():
        row, text = types.first_row(~is_known)
        unknown = types.texts.filter(~is_known).to_pylist()
        raise table.error(
            f"no weight is known for the event types {shown(unknown)}; "
            f"give each one, as in weights={{{shown([text])}: 2}} (0 leaves them out), "
            "or pass event='none' to count every row once",
            row,
        )
    pairs = sorted(zip(np.nan_to_num(weights).tolist(), types.texts.to_pylist(), strict=True))
    table.notes.append("weights: " + ", ".join(f"{text!r} {weight:g}" for weight, text in pairs))
    return Values(weights[types.codes] * factors, are_verdicts=False)
