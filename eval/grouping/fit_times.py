"""Fit and search times: python -m eval.grouping.fit_times DATA ml-1m|EVENTS"""

import resource
import sys
import time
from pathlib import Path

import coldrank as cr
from coldrank.data.generate import generated
from eval import datasets

SEARCHES = 50


def timed(spec, data, threads):
    started = time.perf_counter()
    ranker = cr.model(spec).fit(data, threads=threads)
    seconds = time.perf_counter() - started
    query = cr.Query(history=ranker.items[:3])
    ranker.search(query)
    started = time.perf_counter()
    for _ in range(SEARCHES):
        ranker.search(query)
    search_ms = (time.perf_counter() - started) / SEARCHES * 1e3
    summary = ranker.summary()
    runs = [(s["sweeps"], s["r_hat"]) for s in summary.get("experts", {"": summary}).values()]
    print(f"| `{spec}` | {threads} | {seconds:.1f} | {runs} | {search_ms:.2f} |", flush=True)


def main(folder, size):
    cr.model("poe", sweeps=8).fit(generated()).search("u1")
    print(f"| model | threads | fit, s | sweeps and R-hat | search, ms |\n|{'---|' * 5}")
    if size == "ml-1m":
        data = datasets.ratings(size, folder)
        runs = [("poe", 2), ("two-way", 2), ("poe:sweeps=24", 1), ("poe:sweeps=24", 2)]
    else:
        data, runs = generated(int(size), int(size) // 50, int(size) // 500), [("poe", 2)]
    for spec, threads in runs:
        timed(spec, data, threads)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
