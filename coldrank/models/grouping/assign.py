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
# Ratings are taken a block at a time, from LANES places of it in turn: the processor stalls if
# neighbouring steps add to the counts of one user.
LANES, LANE = 16, 256
BLOCK = LANES * LANE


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
def _proposal(entry: np.uint32, spread: np.uint64) -> np.uint64:
    """A group, given 32 random bits times the number of groups, and the entry that they select."""
    other = np.uint64(entry) % np.uint64(MOST_GROUPS)
    # Arithmetic, since a conditional would compile to a branch that cannot be predicted.
    stays = np.uint64(spread % np.uint64(1 << 32) < np.uint64(entry) - other)
    return other + stays * ((spread >> np.uint64(32)) - other)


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
    n_rows, n_columns = np.uint64(accepted.shape[0]), np.uint64(accepted.shape[1])
    n_levels = np.uint64(accepted.shape[2])
    limits, cells = accepted.ravel(), by_cell.ravel()
    proposing = (user_tables if groups_users else item_tables).ravel()
    of_items = item_tables.ravel()
    members, items_counts = (by_user if groups_users else by_item).ravel(), by_item.ravel()
    # For each waiting rating: its user and itself, then where its proposal would be counted.
    pending, tries = np.empty(BLOCK, np.uint64), np.empty((BLOCK, 4), np.uint64)
    owner = np.uint64(0)
    for start in range(0, len(items), BLOCK):
        stop, done = min(start + BLOCK, len(items)), start
        while done < stop:
            while indptr[owner + np.uint64(1)] <= done:
                owner += np.uint64(1)
            until = min(indptr[owner + np.uint64(1)], stop)
            for at in range(np.uint64(done - start), np.uint64(until - start)):
                in_turn = at % np.uint64(LANE) * np.uint64(LANES) + at // np.uint64(LANE)
                pending[in_turn if stop - start == BLOCK else at] = (owner << half) | at
            done = until
        n_pending = np.uint64(stop - start)
        # Two loops without branches. In one, loads would wait for the addresses of the counts.
        while n_pending:
            for place in range(n_pending):
                user, event = (
                    pending[place] >> half,
                    np.uint64(start) + pending[place] % np.uint64(BLOCK),
                )
                item = np.uint64(np.uint32(items[event]))
                seed += step
                bits = _scrambled(seed)
                spread = (bits >> half) * n_columns
                row, proposer = (item, user) if groups_users else (user, item)
                slot = proposer * n_columns + (spread >> half)
                column = _proposal(proposing[slot], spread)
                if groups_users and groups_items:
                    seed += step
                    spread = (_scrambled(seed) >> half) * n_rows
                    row = _proposal(of_items[item * n_rows + (spread >> half)], spread)
                    tries[place, 3] = item * n_rows + row
                cell = (row * n_columns + column) * n_levels + levels[event]
                tries[place, 0] = np.int64(bits % np.uint64(CERTAIN)) < limits[cell]
                tries[place, 1], tries[place, 2] = cell, proposer * n_columns + column
            n_rejected = np.uint64(0)
            for place in range(n_pending):
                kept, cell, member, item = (
                    tries[place, 0],
                    tries[place, 1],
                    tries[place, 2],
                    tries[place, 3],
                )
                pending[n_rejected] = pending[place]
                n_rejected += np.uint64(1) - kept
                cells[cell] += kept
                members[member] += kept
                if groups_users and groups_items:
                    items_counts[item] += kept
            n_pending = n_rejected
