"""The command line: parse, call the Python API, print. Commands import what they need when they run."""

import errno
import sys

import typer

from fsbench.cli import browse, data, leaderboard, methods, plot, reports, run, train, tune
from fsbench.errors import FsbenchError

FULL = "Free some space, or move --out or FSBENCH_CACHE. The same command then goes on from the finished work."
FORBIDDEN = "Check the path and its permissions. --out moves the output, and FSBENCH_CACHE the cache."
MENDS: dict[int | None, str] = dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], FULL)
MENDS |= dict.fromkeys([errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EEXIST], FORBIDDEN)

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
    except FsbenchError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error}. {MENDS.get(error.errno, '')}".strip())


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(1)
