"""The manual stays true: its links lead somewhere, its commands parse, and its pages cover every setting."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

import fsbench
from fsbench.cli import app
from fsbench.method import registered_methods, settings_of

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"(?:^|`|-m )fsbench ([a-z][^`\n]*)", read(page).replace("\\\n", ""), re.MULTILINE):
        words, command = line.partition("#")[0].split(), get_command(app)
        if not any(word.startswith("--") for word in words):
            continue
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for each in command.params for name in each.opts}
        assert {word for word in words if word.startswith("--")} <= options, line


def test_each_built_in_method_has_a_page_with_its_settings():
    """A contributor's method needs no page."""
    methods = registered_methods()
    for page in ROOT.glob("docs/methods/*.md"):
        for name in re.findall(r"`(\w+)`", read(page).splitlines()[0]):
            assert f"`{name}`" in read(ROOT / "README.md")
            assert not [key for key in settings_of(methods[name]) if f"`{key}`" not in read(page)]


def test_the_example_recipe_trains_and_runs():
    (code,) = re.findall(r"```python\n(.*?)```", read(ROOT / "docs/training.md"), re.DOTALL)
    Path("projected.py").write_text(code)
    Path("split.json").write_text('{"train": ["0", "1", "2", "3"], "val": ["4", "5", "6"], "test": ["7", "8", "9"]}')
    data = {"dataset": "digits", "class_split": Path("split.json"), "protocol": "3w1s"}
    settings = {"all.val_episodes": 2}
    fsbench.train("projected.py", "conv4", image_size=16, max_steps=10, settings=settings, out="run", **data)
    (result,) = fsbench.run("projected.py", checkpoint="run", episodes=20, **data)
    assert result.accuracy > 45
