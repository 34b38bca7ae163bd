"""What the scripts of this folder share: their arguments and their tables."""

from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path


def parser(description: str | None) -> ArgumentParser:
    arguments = ArgumentParser(description=description)
    arguments.add_argument("folder", type=Path, help="the folder of data sets")
    return arguments


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Rows are printed as they come, since some take minutes."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def beside(measured: float, published: float | None, digits: int = 3) -> str:
    """A measured figure, with the published one in brackets."""
    return f"{measured:.{digits}f}" + ("" if published is None else f" ({published:g})")
