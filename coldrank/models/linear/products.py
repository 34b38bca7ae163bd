"""Products of sparse rows and dense tables. A row's result does not depend on the other rows."""

import numpy as np

from coldrank.data.arrays import Array, Floats, Indices, Longs
from coldrank.data.rows import Rows, offsets
from coldrank.retrieval.compiled import kernel
from coldrank.retrieval.dense import DenseIndex


def times(rows: Rows, table: Array) -> Floats:
    """rows @ table."""
    if rows.width > len(table):
        raise ValueError(f"rows of width {rows.width} for a table of {len(table)}")
    product = np.zeros((len(rows), table.shape[1]), np.float32)
    _gather(rows.indptr, rows.indices, rows.values, _plain(table), product)
    return product


def transposed_times(rows: Rows, table: Array) -> Floats:
    """rows.T @ table."""
    if len(rows) != len(table):
        raise ValueError(f"{len(rows)} rows for a table of {len(table)}")
    product = np.zeros((rows.width, table.shape[1]), np.float32)
    _scatter(rows.indptr, rows.indices, rows.values, _plain(table), product)
    return product


def cosines(coordinates: Floats, chosen: Rows) -> Floats:
    """The cosine between every column of `coordinates` and the one that each row names."""
    lengths = np.linalg.norm(coordinates, axis=0)
    directions = coordinates / np.where(lengths > 0, lengths, 1)
    asked = np.zeros((len(chosen), len(coordinates)), np.float32)
    asked[chosen.owners] = directions[:, chosen.indices].T
    return DenseIndex(_plain(directions)).scores(asked)


def nonzero(table: Floats) -> Rows:
    held = table != 0
    columns = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), table.shape)
    return Rows(offsets(held.sum(axis=1)), columns[held], table[held], table.shape[1])


def _plain(table: Array) -> Floats:
    return np.ascontiguousarray(table, np.float32)


@kernel(fastmath={"contract"})
def _gather(indptr: Longs, indices: Indices, values: Floats, table: Floats, out: Floats) -> None:
    for row in range(len(out)):
        for entry in range(indptr[row], indptr[row + 1]):
            source, weight = np.uint32(indices[entry]), values[entry]
            for column in range(out.shape[1]):
                out[row, column] += weight * table[source, column]


@kernel(fastmath={"contract"})
def _scatter(indptr: Longs, indices: Indices, values: Floats, table: Floats, out: Floats) -> None:
    for row in range(len(table)):
        for entry in range(indptr[row], indptr[row + 1]):
            target, weight = np.uint32(indices[entry]), values[entry]
            for column in range(out.shape[1]):
                out[target, column] += weight * table[row, column]
