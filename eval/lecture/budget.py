"""Each model's time to fit on ML-1M and to rank all its users, and its peak memory.

Every model runs in a process of its own, after a small fit that compiles or loads its kernels.
The peak includes the interpreter and the data.
"""

import resource
import time
from pathlib import Path

import coldrank as cr
from coldrank.data.generate import generated, generated_catalog
from eval import datasets
from eval.tables import parser, print_table
from eval.width import in_new_process

MOST_SECONDS = 60
MOST_GIGABYTES = 2


def measured(spec: str, folder: Path, threads: int | None) -> list[str]:
    model = cr.model(spec)
    data, catalog = datasets.ratings("ml-1m", folder), datasets.catalog("ml-1m", folder)
    small = model.fit(generated(), catalog=generated_catalog(100), threads=threads)
    small.batch_search(small.users)

    started = time.perf_counter()
    ranker = model.fit(data, catalog=catalog, threads=threads)
    fitted = time.perf_counter()
    ranker.batch_search(ranker.users, 10, threads=threads)
    ranked = time.perf_counter()
    # Linux reports kibibytes.
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    within = ranked - started < MOST_SECONDS and gigabytes < MOST_GIGABYTES
    figures = (fitted - started, ranked - fitted, gigabytes)
    return [f"`{spec}`", *(f"{figure:.2f}" for figure in figures), "yes" if within else "no"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("models", nargs="*", help="names or specs; by default every model")
    arguments.add_argument("--threads", type=int)
    given = arguments.parse_args()

    def row(spec: str) -> list[str]:
        return in_new_process(measured, spec, given.folder, given.threads)

    limits = f"within {MOST_SECONDS} s and {MOST_GIGABYTES} GB"
    header = ["model", "fit (s)", "rank all users (s)", "peak (GB)", limits]
    print_table(header, map(row, given.models or cr.model_names()), "ML-1M")


if __name__ == "__main__":
    main()
