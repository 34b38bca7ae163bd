import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from coldrank.data.catalog import Catalog
from coldrank.data.interactions import Interactions
from coldrank.errors import DataError

COLUMNS = {
    "userId": [1, 2],
    "item": [" a", "007"],
    "stars": [5, 2],
    "date": [datetime(1970, 1, 2, tzinfo=UTC), datetime(1970, 1, 3, tzinfo=UTC)],
}
FRAMES = {
    "dict": COLUMNS,
    "pandas": pd.DataFrame(COLUMNS, index=[8, 3]),
    "pandas categories": pd.DataFrame(COLUMNS).astype("category"),
    "pandas nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas index": pd.DataFrame(COLUMNS).set_index(["userId", "item"]),
    "pandas unnamed": pd.DataFrame(zip(*COLUMNS.values(), strict=True)),
    "pandas mixed extras": pd.DataFrame({**COLUMNS, "extra": [1, "x"], "more": [object(), {}]}),
    "polars": pl.DataFrame(COLUMNS),
    "polars categories": pl.DataFrame(COLUMNS).cast({"item": pl.Categorical}),
    "arrow": pa.table(COLUMNS),
    "arrow stream": pa.table(COLUMNS).to_reader(),
    "dates": {**COLUMNS, "date": [date(1970, 1, 2), date(1970, 1, 3)]},
    "decimals": {**COLUMNS, "stars": [Decimal("5.000"), Decimal("2.000")]},
}


@pytest.mark.parametrize("name", FRAMES)
def test_ids_keep_their_type_in_every_frame(name, events):
    data = Interactions.from_frame(FRAMES[name])
    assert events(data) == [(1, " a", 5, 86400), (2, "007", 2, 172800)]


def test_ids_of_unusual_types_become_text(events):
    frame = pd.DataFrame({"user": [UUID(int=1), UUID(int=1)], "item": [1, "b"]})
    user = str(UUID(int=1))
    assert events(Interactions.from_frame(frame)) == [(user, "1", 1), (user, "b", 1)]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_gap_names_its_row(library, name):
    with pytest.raises(DataError, match=r"row 2: .* missing"):
        Interactions.from_frame(library({**COLUMNS, name: [COLUMNS[name][0], None]}))


@pytest.mark.parametrize("frame", [pd.DataFrame(COLUMNS)[:0], pl.DataFrame(COLUMNS)[:0]])
def test_an_empty_frame_is_empty_data(frame):
    assert len(Interactions.from_frame(frame)) == 0


def test_a_pivot_table(events):
    frame = pd.DataFrame({"a": [5, None], "b": [None, 1]}, index=[10, 20])
    data = Interactions.from_frame(frame, layout="users-by-items")
    assert events(data) == [(10, "a", 5), (20, "b", 1)]


def test_a_column_of_lists(events):
    frame = pl.DataFrame({"user": [1, 2], "items": [["a", "b"], None]})
    assert events(Interactions.from_frame(frame, layout="lists")) == [(1, "a", 1), (1, "b", 1)]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_a_catalogue(library):
    frame = library({"movieId": [1, 2], "genres": [["a", "b"], None], "year": [2001.0, None]})
    catalog = Catalog.from_frame(frame)
    assert catalog.ids.values[catalog.matching({"genres": "b", "year": 2001})].tolist() == [1]


def test_what_is_no_frame():
    with pytest.raises(DataError, match="use `read` for a file"):
        Interactions.from_frame("ratings.csv")


def test_reading_needs_neither_pandas_nor_polars(saved):
    script = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("pandas", "polars"):
            raise ImportError(name)
sys.meta_path.insert(0, Absent)
from coldrank.data.interactions import Interactions
assert len(Interactions.read(sys.argv[1])) == 1
assert len(Interactions.from_frame({"user": [1], "item": ["a"]})) == 1
"""
    path = saved("user,item,rating,date\nu,a,4,31 Jan 2024\n")
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 0
