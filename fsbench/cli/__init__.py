"""The command line: parse, call the Python API, print. Commands import what they need when they run."""

import sys

import typer

from fsbench.cli import browse, data, leaderboard, methods, plot, reports, run, train, tune
from fsbench.errors import FsbenchError
from fsbench.progress import note

app = typer.Typer(
    help="Few-shot image classification benchmarks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command("list")(browse.list_)
app.command()(browse.episodes)
app.add_typer(data.app, name="data")
app.command()(methods.audit)
app.command()(tune.tune)
app.command()(train.train)
app.command()(train.push)
app.command("import")(methods.import_)
app.command()(methods.new)
app.command()(methods.check)
app.command()(reports.table)
app.command()(reports.compare)
app.add_typer(plot.app, name="plot")
app.add_typer(leaderboard.app, name="leaderboard")
app.command()(leaderboard.submit)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="fsbench")
    except (FsbenchError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
