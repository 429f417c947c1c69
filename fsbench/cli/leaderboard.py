"""`fsbench leaderboard` and `fsbench submit`"""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import fsbench
from fsbench.cli import options
from fsbench.cli.reports import Results
from fsbench.progress import note

app = Typer(help="Show, build or verify the leaderboard.", no_args_is_help=True)
Checkout = Annotated[
    Path | None, Option(metavar="DIR", help="A clone of fsbench's repository.  [default: the one you are in]")
]


@app.command()
def show(
    benchmark: Annotated[str | None, Option(metavar="NAME", help="Just this benchmark.")] = None,
    published: Annotated[bool, Option("--published", help="Add the papers' figures.")] = False,
    checkout: Checkout = None,
) -> None:
    """Print the leaderboard."""
    print(fsbench.show_leaderboard(benchmark, published=published, checkout=checkout, ansi=sys.stdout.isatty()))


@app.command()
def build(
    out: Annotated[Path, Option(metavar="DIR", help="Where the files go.")] = Path("site"), checkout: Checkout = None
) -> None:
    """Write the leaderboard as a static site and as Markdown tables."""
    print(*fsbench.build_leaderboard(out, checkout=checkout), sep="\n")


@app.command()
def verify(
    results: Annotated[list[Path] | None, Argument(metavar="RESULT...", help="[default: every entry]")] = None,
    replay: Annotated[int | None, Option(metavar="N", help="Also rerun N random episodes of each; 20 or more.")] = None,
    checkpoint: Annotated[Path | None, Option(metavar="DIR", help="Weights to replay with, if not on the Hub.")] = None,
    data_dir: options.DataDir = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    checkout: Checkout = None,
) -> None:
    """Check results against the leaderboard's rules."""
    verdicts = fsbench.verify(
        *(results or []),
        replay=replay,
        checkout=checkout,
        checkpoint=checkpoint,
        data_dir=data_dir,
        device=device,
        precision=precision,
    )
    for verdict in verdicts:
        print(verdict)
    failed = sum(verdict.fault is not None for verdict in verdicts)
    note(f"{len(verdicts) - failed} passed, {failed} failed.")
    if failed:
        raise Exit(1)


def submit(
    results: Results,
    method_file: Annotated[
        Path | None, Option(metavar="FILE", help="A new method's file.  [default: NAME.py in this folder]")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Remove entries with the same set-up and task.")] = False,
    checkout: Checkout = None,
) -> None:
    """Check results and put them, with a new method's file, in place for a pull request."""
    if files := fsbench.submit(results, method_file=method_file, replace=replace, checkout=checkout):
        print(*map(os.path.relpath, files), sep="\n")
        note("Commit these files and open a pull request. `fsbench leaderboard show` previews the rows.")
