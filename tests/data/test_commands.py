from pathlib import Path

import numpy as np
from PIL import Image
from typer.testing import CliRunner

from fsbench.cli import app
from fsbench.data import get_pipeline, load_dataset
from fsbench.episodes import Sampler, parse_protocol
from tests.data import make


def data(*arguments):
    return CliRunner().invoke(app, ["data", *map(str, arguments)])


def test_prepare_leaves_nothing_to_index(tmp_path, hashed):
    done = data("prepare", make.folders(tmp_path / "pets", make.samples()))
    assert done.stdout.startswith("pets test: custom, 5 classes, 20 distinct images")
    load_dataset(tmp_path / "pets")
    assert len(hashed) == 20


def test_verify_passes_a_faithful_copy():
    done = data("verify", "digits")
    assert done.exit_code == 0
    assert "classes, counts and images match" in done.stdout


def test_verify_says_how_a_copy_differs(tmp_path):
    make.folders(tmp_path / "dtd", make.samples(["banded", "bumpy"]))
    done = data("verify", "dtd", "--data-dir", tmp_path)
    assert done.exit_code == 1
    assert "5 of 7 classes are missing: 'crosshatched'" in done.stdout
    assert "'banded' has 4 images, not 120" in done.stdout
    assert "none of the train classes" in str(done.exception)


def test_show_prints_sizes_and_draws_the_models_pixels():
    done = data("show", "digits", "--protocol", "2w1s2q", "--episode", 3, "--pipeline", "ett", "--image-size", 24)
    assert ["8", "174"] in map(str.split, done.stdout.splitlines())
    digits = load_dataset("digits")
    episode = Sampler(digits.pool, parse_protocol("2w1s2q")).episode(3)
    sheet = np.asarray(Image.open(Path("digits-episode.png")))
    windows = np.lib.stride_tricks.sliding_window_view(sheet, (24, 24, 3))
    for image in digits.images(episode.rows):
        assert (windows == get_pipeline("ett", 24).pixels(image)).all(axis=(3, 4, 5)).sum() == 1


def test_a_folder_named_like_a_data_set_does_not_get_its_citation(cli):
    make.folders(Path("digits"), make.samples())
    shown = [cli(f"data show {name} --protocol 2w1s1q --image-size 8") for name in ("digits", "./digits")]
    assert [(code, "Alpaydin" in out) for code, out, _ in shown] == [(0, True), (0, False)]
