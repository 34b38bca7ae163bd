"""Drawing every rating's groups, given the parameters (eqs. 9 and 18).

The groups are proposed from the user's and the item's memberships, and accepted in proportion
to the chance of the rating under them. This rejection sampler is exact, takes a try or two
however many groups there are, and draws a two-way model's pair of groups jointly.
"""

import numpy as np

from coldrank.data.arrays import Array, Doubles, Floats, Indices, Longs
from coldrank.retrieval.compiled import kernel

# An entry of an alias table packs a threshold above the number of the other group.
GROUP_BITS = 10
MOST_GROUPS = 1 << GROUP_BITS
THRESHOLDS = 1 << (32 - GROUP_BITS)
# Acceptances are whole numbers up to this. Their floor bounds the tries that a rating can take.
CERTAIN = 1 << 24
LEAST_ACCEPTANCE = 1 << 7
# A float32 gamma draw with a small shape can round to zero.
LEAST_DRAW = 1e-37


@kernel
def alias_tables(draws: Floats, scales: Doubles) -> Array:
    """For each chain and row, Walker's table for proposing group k by draws[k] * scales[k]."""
    n_chains, n_rows, n_groups = draws.shape
    tables = np.empty((n_chains, n_rows, n_groups), np.uint32)
    shares = np.empty(n_groups, np.float64)
    # Groups below the average share fill this from the left, the others from the right.
    order = np.empty(n_groups, np.int64)
    for chain in range(n_chains):
        for row in range(n_rows):
            total = 0.0
            for k in range(n_groups):
                shares[k] = (draws[chain, row, k] + LEAST_DRAW) * scales[chain, k]
                total += shares[k]
            to_average, n_small = n_groups / total, 0
            for k in range(n_groups):
                shares[k] *= to_average
                order[n_small] = order[n_groups - 1 - k + n_small] = k
                n_small += shares[k] < 1
                tables[chain, row, k] = k
            large = n_small
            for small in range(n_groups):
                if small == large or large == n_groups:
                    break
                k, donor = order[small], order[large]
                tables[chain, row, k] = (int(shares[k] * THRESHOLDS) << GROUP_BITS) | donor
                shares[donor] -= 1 - shares[k]
                large += shares[donor] < 1
    return tables


@kernel
def acceptances(draws: Floats) -> Indices:
    """From gamma draws by row, group and level: each level's chance, relative to the best group."""
    n_rows, n_groups, n_levels = draws.shape
    accepted = np.empty((n_rows, n_groups, n_levels), np.int32)
    inverses = np.empty(n_groups, np.float64)
    for row in range(n_rows):
        for k in range(n_groups):
            total = 0.0
            for level in range(n_levels):
                total += draws[row, k, level] + LEAST_DRAW
            inverses[k] = 1 / total
        for level in range(n_levels):
            best = 0.0
            for k in range(n_groups):
                best = max(best, (draws[row, k, level] + LEAST_DRAW) * inverses[k])
            to_certain = CERTAIN / best
            for k in range(n_groups):
                chance = (draws[row, k, level] + LEAST_DRAW) * inverses[k]
                accepted[row, k, level] = max(int(chance * to_certain), LEAST_ACCEPTANCE)
    return accepted


@kernel
def _scrambled(counter: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _proposal(tables: Array, row: np.uint64, bits: np.uint64) -> np.uint64:
    """A group from a row's alias table, by 32 random bits."""
    spread = bits * np.uint64(tables.shape[1])
    slot = spread >> np.uint64(32)
    entry = np.uint64(tables[row, slot])
    other = entry % np.uint64(MOST_GROUPS)
    return slot if spread % np.uint64(1 << 32) < entry - other else other


@kernel
def count_groups(
    indptr: Longs,
    items: Indices,
    levels: Array,
    user_tables: Array,
    item_tables: Array,
    accepted: Indices,
    seed: np.uint64,
    by_user: Indices,
    by_item: Indices,
    by_cell: Indices,
) -> None:
    """Draw the groups of each rating for one chain, and add them to the three tables of counts.

    A side that is not grouped has tables of no width. A cell is (item, user group) if only users
    are grouped, (user, item group) if only items are, and else (item group, user group).
    """
    groups_users, groups_items = user_tables.shape[1] > 0, item_tables.shape[1] > 0
    step, half = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    longest = 0
    for user in range(len(indptr) - 1):
        longest = max(longest, indptr[user + 1] - indptr[user])
    pending = np.empty(longest, np.uint64)
    for user in range(len(indptr) - 1):
        n_pending = np.uint64(indptr[user + 1] - indptr[user])
        for at in range(n_pending):
            pending[at] = np.uint64(indptr[user]) + at
        # Rejected ratings wait for another pass, so the inner loop has no branch to mispredict.
        while n_pending:
            n_rejected = np.uint64(0)
            for at in range(n_pending):
                event = pending[at]
                item, level = np.uint64(np.uint32(items[event])), levels[event]
                seed += step
                bits = _scrambled(seed)
                if not groups_users:
                    row, column = np.uint64(user), _proposal(item_tables, item, bits >> half)
                else:
                    row, column = item, _proposal(user_tables, np.uint64(user), bits >> half)
                    if groups_items:
                        seed += step
                        row = _proposal(item_tables, item, _scrambled(seed) >> half)
                is_kept = np.int64(bits % np.uint64(CERTAIN)) < accepted[row, column, level]
                by_cell[row, column, level] += is_kept
                if groups_users:
                    by_user[np.uint64(user), column] += is_kept
                if groups_items:
                    by_item[item, row if groups_users else column] += is_kept
                pending[n_rejected] = event
                n_rejected += np.uint64(not is_kept)
            n_pending = n_rejected
