import re
import sys
from pathlib import Path

import pytest

import fsbench
from fsbench import FsbenchError
from fsbench.method import method_name, registered_methods
from tests.helpers import HEADER, run_tiny, write_method

PROTONET = "return fsbench.nearest_centroid(support)"


@pytest.fixture
def plug_ins(monkeypatch):
    """An installed distribution that offers a class, a package and some wrecks."""
    Path("extra-1.dist-info").mkdir()
    Path("extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    entries = "single = extra_one:Mine\nmany = extra_many\nabsent = no_such.module\nprotonet = extra_one:Mine"
    Path("extra-1.dist-info/entry_points.txt").write_text(f"[fsbench.methods]\n{entries}\n")
    Path("extra_many").mkdir()
    Path("extra_many/__init__.py").touch()
    Path("extra_many/wreck.py").write_text("1 / 0")
    write_method("extra_one", PROTONET)
    write_method("extra_many/dropped_in", PROTONET)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for name in [name for name in sys.modules if name.startswith("extra_")]:
        del sys.modules[name]


def test_plug_ins_add_methods_and_broken_ones_are_named(plug_ins, capsys):
    methods = registered_methods()
    assert {"single", "dropped_in", "ett"} <= methods.keys()
    assert all(method_name(method) == name for name, method in methods.items())
    assert type(methods["protonet"]).__name__ == "ProtoNet"
    notes = capsys.readouterr().err
    assert "Method wreck could not be loaded: ZeroDivisionError: division by zero (wreck.py, line 1)" in notes
    assert "Method absent could not be loaded: ModuleNotFoundError" in notes
    assert run_tiny("dropped_in")[0].method == "dropped_in"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def (", "SyntaxError"),
        ("x = 1", "must define one subclass"),
        (HEADER + "class Mine(fsbench.FeatureMethod):\n    pass", "abstract"),
        (HEADER + "class Mine(fsbench.FeatureMethod):\n    k: int = 1", r"Put @dataclass\(frozen=True\) above Mine"),
    ],
)
def test_a_bad_file_gets_its_cause(source, message):
    Path("bad.py").write_text(source)
    with pytest.raises(FsbenchError, match=message):
        fsbench.find_method("bad.py")


def test_the_new_file_is_the_docs_example_and_works():
    page = (Path(__file__).parents[2] / "docs/add-a-method.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    file = fsbench.new_method("nearest_neighbours")
    assert file.read_text() == example
    assert len(example.splitlines()) < 30
    assert not any(finding.fault for finding in fsbench.check(file))
    (result,) = run_tiny(file, settings={"temperature": 1e-4}, protocol="3w5s", episodes=10)
    assert result.method == "nearest_neighbours"
    assert result.accuracy - result.ci95 > 100 / 3
    with pytest.raises(FsbenchError, match="already exists"):
        fsbench.new_method("nearest_neighbours")
