"""The time to fit against the size of generated logs, and on a log with one enormous history."""

from argparse import ArgumentParser

import numpy as np

import coldrank as cr
from coldrank.data.generate import generated
from eval.speed.__main__ import spelled, with_peak_memory
from eval.tables import print_table
from eval.width import timed


def one_crawler():
    """200,000 events of 100,000 users on 100,000 items, with one user who touched half."""
    random, n = np.random.default_rng(0), 100_000
    users = np.concatenate([np.zeros(n // 2, int), np.arange(150_000) % n])
    items = np.concatenate([np.arange(n // 2), random.permutation(150_000) % n])
    return cr.Interactions.from_arrays(users, items)


def row(spec, name, data):
    model = cr.model(spec)
    (_, alone), peak = with_peak_memory(lambda: timed(lambda: model.fit(data, threads=1)))
    together = timed(lambda: model.fit(data, threads=2))[1]
    pairs = np.square(data.histories.lengths).sum()
    fit = [spelled(alone), f"{alone / together:.1f}x", f"{peak:.0f}"]
    return [f"`{spec}`", name, f"{pairs / 1e6:,.0f}", *fit]


def main():
    arguments = ArgumentParser(description=__doc__)
    arguments.add_argument("models", nargs="*", default=["item-cf", "user-cf"])
    arguments.add_argument("--events", type=int, nargs="+", default=[10**6, 10**7])
    given = arguments.parse_args()
    logs = {f"{n:,} events": generated(n, n // 50, n // 200, "log") for n in given.events}
    logs["one history of 50,000"] = one_crawler()
    for spec in given.models:
        row(spec, "warm-up", generated())
    header = ["model", "data", "pairs of events (millions)", "fit", "on two threads", "peak MB"]
    rows = (row(spec, *log) for spec in given.models for log in logs.items())
    print_table(header, rows, "One thread, but where stated")


if __name__ == "__main__":
    main()
