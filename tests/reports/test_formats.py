"""Names from users stay text."""

import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import fsbench
from tests.reports.make import HOSTILE, result


@pytest.fixture(scope="module")
def results():
    return [result(name, 50 + 5 * place, episodes=30, backbone=name) for place, name in enumerate(HOSTILE)]


def markdown_cells(text):
    """The cells that hold nothing but text."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    plain = (each.children for each in tokens if each.children and all(one.type == "text" for one in each.children))
    return ["".join(one.content for one in children) for children in plain]


def test_markdown(results):
    cells = markdown_cells(fsbench.table(results, "markdown", published=True))
    assert [cells.count(name) for name in HOSTILE] == [2] * len(HOSTILE)
    assert "SUN-F" in cells


def test_the_leaderboards_markdown(enter):
    enter(*(result(name) for name in HOSTILE))
    fsbench.build_leaderboard()
    assert set(HOSTILE) <= set(markdown_cells(Path("site/cifar-fs.md").read_text(encoding="utf-8")))


def test_csv(results):
    found = [row["Method"] for row in csv.DictReader(io.StringIO(fsbench.table(results, "csv")))]
    assert found == [name.replace("=1+1", "'=1+1") for name in HOSTILE]


def test_terminal(results):
    text = fsbench.table([*results, result("two\nlines\x1b[2J", episodes=30)])
    assert all(name in text for name in [*HOSTILE, "two lines [2J"])


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles_and_prints_the_names(results):
    table = fsbench.table(results, "latex", costs=True, published=True)
    assert r"\toprule" in table
    assert r"\hline" not in table
    Path("table.tex").write_text(table, encoding="utf-8")
    preamble = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=50cm"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{table}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], check=True)
    printed = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], text=True)
    # LaTeX draws an underscore as a rule, which pdftotext reads as a space.
    for text in ("<script>alert(1)</script>", "=1+1", "a|b", "50% x", r"[\input{x}] $a", "P>M>F", "77.87 ± 0.46"):
        assert text in printed.replace("_", " ")
