"""`fsbench table` and `fsbench compare`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fsbench

RESULTS_HELP = "Result files, or folders of them."
Results = Annotated[list[Path], Argument(metavar="RESULT...", help=RESULTS_HELP)]
Format = Annotated[str, Option("--format", metavar="F", help="terminal, markdown, latex or csv.")]


def table(
    results: Annotated[list[Path] | None, Argument(metavar="RESULT...", help=RESULTS_HELP)] = None,
    format: Format = "terminal",
    costs: Annotated[bool, Option("--costs", help="Add parameters, multiply-adds and time.")] = False,
    pool_seeds: Annotated[bool, Option("--pool-seeds", help="One row for all training seeds of a recipe.")] = False,
    published: Annotated[bool, Option("--published", help="Add the papers' figures for these data sets.")] = False,
    source: Annotated[
        list[str] | None, Option(metavar="NAME", help="Add one published table, such as ett-table-5. Repeats.")
    ] = None,
) -> None:
    """Tabulate results: methods by data sets, with intervals and ranks."""
    print(
        fsbench.table(
            results or [],
            format,
            costs=costs,
            pool_seeds=pool_seeds,
            published=published,
            sources=source or [],
            ansi=sys.stdout.isatty(),
        )
    )


def compare(
    first: Annotated[Path, Argument(metavar="A", help="A result file or a folder. Alone, all its pairs are compared.")],
    others: Annotated[list[Path] | None, Argument(metavar="B...", help="What to compare A with.")] = None,
    format: Format = "terminal",
) -> None:
    """Test the differences between results, paired on their shared episodes."""
    from fsbench.reports.compare import comparison_grid

    print(comparison_grid(fsbench.compare(first, *(others or []))).render(format))
