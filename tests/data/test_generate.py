import numpy as np
import pytest

from coldrank.data.generate import generated, generated_catalog
from coldrank.errors import SettingError


@pytest.mark.parametrize("kind", ["ratings", "votes", "log"])
@pytest.mark.parametrize("size", [(5000, 200, 100), (12, 3, 4), (1, 1, 1), (300_000, 9000, 5000)])
def test_exact_sizes_and_distinct_sorted_pairs(size, kind):
    data = generated(*size, kind)
    histories = data.histories
    assert (len(data), data.n_users, data.n_items, data.kind) == (*size, kind)
    assert histories.is_sound() and histories.lengths.min() > 0
    assert (np.diff(histories.owners.astype(np.int64) * data.n_items + histories.indices) > 0).all()


def test_the_seed_decides(events):
    assert events(generated(seed=1)) == events(generated(seed=1)) != events(generated(seed=2))


def test_tails_are_heavy():
    histories = generated(50_000, 3000, 2000).histories
    for counts in (histories.lengths, histories.item_counts().events):
        assert counts.max() > 10 * np.median(counts)


def test_tags_tell_what_a_user_chooses():
    data, catalog = generated(20_000, 500, 900), generated_catalog(900)
    genres = np.array([catalog.tags_at(item)[0] for item in range(900)])[data.histories.indices]
    owners = data.histories.owners
    order = np.lexsort((np.random.default_rng(0).random(len(data)), owners))
    same = genres[order] == np.roll(genres[order], 1)
    by_chance = genres[order] == np.roll(genres[order], 5000)
    assert same.mean() > 1.4 * by_chance.mean()


def test_more_events_than_pairs():
    with pytest.raises(SettingError, match="n_events"):
        generated(13, 3, 4)
