import re
import shutil
import subprocess
from pathlib import Path

import pytest

WORKFLOWS = sorted((Path(__file__).parents[2] / ".github" / "workflows").glob("*.yml"))


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_them():
    subprocess.run(["actionlint", *WORKFLOWS], check=True)


def test_a_pull_request_gets_no_secret_and_cannot_write():
    triggered = [text for file in WORKFLOWS if "pull_request" in (text := file.read_text(encoding="utf-8"))]
    assert triggered
    for text in triggered:
        assert "\npermissions:\n  contents: read\n\n" in text
        assert not re.search(r"pull_request_target|secrets[.:]|: write", text)
