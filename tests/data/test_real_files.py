"""The public data sets read with the counts that their publishers state."""

import pytest

from eval import datasets


@pytest.mark.parametrize(
    ("name", "expected", "described"),
    [
        ("ml-100k", (100_000, 943, 1682, "ratings"), 1682),
        ("ml-1m", (1_000_209, 6040, 3706, "ratings"), 3883),
        ("movietweetings", (100_000, 16_554, 10_506, "ratings"), 10_506),
        ("lastfm", (92_834, 1892, 17_632, "log"), 17_632),
        ("citeulike", (204_986, 5551, 16_980, "log"), 16_980),
        ("commons-1997", (515_454, 678, 1273, "votes"), None),
        ("trec", (24_294, 299, 100, "ratings"), 100),
    ],
)
def test_counts(name, expected, described, shared_data):
    data, catalog = datasets.ratings(name, shared_data), datasets.catalog(name, shared_data)
    assert (len(data), data.n_users, data.n_items, data.kind) == expected
    assert (catalog and len(catalog)) == described
    assert catalog is None or (catalog.ids.find_all(data.items) >= 0).all()


def test_ready_made_splits(shared_data):
    assert list(map(len, datasets.gowalla(shared_data))) == [810_128, 217_242]
    assert list(map(len, datasets.ml100k_fold(shared_data, 1))) == [80_000, 20_000]


def test_titles_genres_and_parties(shared_data):
    films = datasets.catalog("ml-100k", shared_data)
    assert films.title(543) == "Misérables, Les (1995)"
    assert films.tags_at(films.ids.find(1)) == ["Animation", "Children's", "Comedy"]
    assert datasets.catalog("lastfm", shared_data).title(1686) == '"Weird Al" Yankovic'
    assert datasets.commons_parties("commons-1997", shared_data)["mpid1"] == "Lab"
