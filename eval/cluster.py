"""Fitting on one and on two Dask workers: time, memory, and the traffic of a round.

python -m eval.cluster [--events 20000000] [--workers 1 2] [--models poe item-cf coldrank]

Memory is the peak of what a process holds privately; mapped files are the kernel's cache.
"""

import argparse
import logging
import os
import re
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

import coldrank as cr
from coldrank import cluster
from coldrank.data.generate import generated
from eval.tables import print_table
from eval.width import in_new_process

FILES, REPEATS = 16, 3
HEADINGS = (
    *("model", "workers", "fit, s", "speed-up", "worker, MB", "client, MB"),
    *("rounds", "MB to each worker", "MB from each", "ms a round"),
)


def write_events(folder, n_events, n_users, n_items):
    data = generated(n_events, n_users, n_items)
    events = data.histories
    columns = {"user": events.owners, "item": events.indices, "rating": events.values}
    folder.mkdir()
    for number in range(FILES):
        part = {name: column[number::FILES] for name, column in columns.items()}
        pq.write_table(pa.table(part), folder / f"{number}.parquet")


class Rounds(logging.Handler):
    def __init__(self):
        super().__init__()
        self.seen = []

    def emit(self, record):
        if record.levelno == logging.DEBUG:
            self.seen.append(record.args)

    def typical(self):
        """Their number, and the median bytes out, bytes in and seconds of the commonest kind."""
        name, count = Counter(name for name, *_ in self.seen).most_common(1)[0]
        return count, *np.median([rest for kind, *rest in self.seen if kind == name], axis=0)


def private_mb(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def with_peaks(call, pids):
    peaks, done = dict.fromkeys(pids, 0.0), threading.Event()

    def watch():
        while not done.wait(0.05):
            peaks.update({pid: max(peak, private_mb(pid)) for pid, peak in peaks.items()})

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    call()
    done.set()
    return time.perf_counter() - start, peaks


def measure(folder, name, n_workers):
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=n_workers, **local) as started, Client(started) as client:
        cluster.fit(name, folder / "small", folder / "model")  # Imports and compilation.
        rounds, logger = Rounds(), logging.getLogger("coldrank.cluster")
        logger.addHandler(rounds)
        logger.setLevel(logging.DEBUG)
        workers = list(client.run(os.getpid).values())
        seconds, peaks = with_peaks(
            lambda: cluster.fit(name, folder / "large", folder / "model"), [os.getpid(), *workers]
        )
    return seconds, max(map(peaks.get, workers)), peaks[os.getpid()], *rounds.typical()


def rows(folder, name, counts):
    """The numbers of workers take turns, and each figure is the median of its runs."""
    runs = [[in_new_process(measure, folder, name, n) for n in counts] for _ in range(REPEATS)]
    first = None
    for count, figures in zip(counts, np.median(runs, axis=0), strict=True):
        seconds, worker, client, rounds, sent, received, each = figures
        first = first or seconds
        yield [
            *(f"`{name}`", count, f"{seconds:.1f}", f"{first / seconds:.2f}x"),
            *(round(worker), round(client), round(rounds)),
            *(f"{sent / 1e6:.2f}", f"{received / count / 1e6:.2f}", round(each * 1e3)),
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--users", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=20_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--models", nargs="+", default=["poe", "item-cf", "coldrank"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_events(folder / "small", 60_000, 2_000, 300)
        write_events(folder / "large", options.events, options.users, options.items)
        names = map(str, map(cr.model, options.models))
        found = (row for name in names for row in rows(folder, name, options.workers))
        print_table(HEADINGS, found, f"{options.events:,} events")


if __name__ == "__main__":
    main()
