"""What the scripts share: their first argument, and the Markdown tables that they print."""

from argparse import ArgumentParser
from itertools import chain
from pathlib import Path


def parser(description):
    arguments = ArgumentParser(description=description)
    arguments.add_argument("folder", type=Path, help="the folder of data sets")
    return arguments


def print_table(headings, rows, title=None):
    """Rows are printed as they come, since some take minutes."""
    if title:
        print(f"{title}\n")
    for row in chain([headings, ["---"] * len(headings)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def beside(measured, published, digits=3):
    """A measured figure, with the published one in brackets."""
    return f"{measured:.{digits}f}" + ("" if published is None else f" ({published:g})")


def with_p(result):
    """A result's value, with its p against the baseline if it has one."""
    return f"{result.value:.3f}" + ("" if result.p is None else f" (p = {result.p:.0e})")
