import pytest

from fsbench.data import load_dataset, scan
from tests.data import make


@pytest.fixture
def clean(tmp_path):
    """The content of `make.samples()`, read from plain class folders."""
    return make.content(load_dataset(make.folders(tmp_path / "clean", make.samples())))


@pytest.fixture
def hashed(monkeypatch):
    """The bytes of every image that gets indexed."""
    seen, image_id = [], scan.image_id
    monkeypatch.setattr(scan, "image_id", lambda data, box: seen.append(data) or image_id(data, box))
    return seen


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in for the Hub: `datasets` reads the folder `hub.root / OWNER / REPO`, and caches it under a commit."""
    import datasets

    load = datasets.load_dataset

    def fake(repo, name=None, revision=None):
        fake.calls.append((repo, name, revision))
        if not (fake.root / repo).exists():
            raise datasets.exceptions.DatasetNotFoundError(repo)
        parts = load(str(fake.root / repo), cache_dir=str(tmp_path / "hf"))
        for part, rows in parts.items():
            with open(rows.cache_files[0]["filename"], "rb") as source:  # noqa: PTH123
                file = make.write(tmp_path / "hf" / repo / fake.commit / f"{part}.arrow", source.read())
            parts[part] = datasets.Dataset.from_file(str(file), rows.info)
        return parts

    fake.root, fake.calls, fake.commit = tmp_path / "hub", [], "c0ffee" + "0" * 34
    monkeypatch.setattr(datasets, "load_dataset", fake)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return fake
