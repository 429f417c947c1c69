"""`fsbench push`, against a stand-in for the Hub on loopback."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import ModelCard, constants
from typer.testing import CliRunner

import fsbench
from fsbench.backbones.checkpoint import read_checkpoint
from fsbench.cli import app
from fsbench.training.card import write_card


class Handler(BaseHTTPRequestHandler):
    """One repository, `me/model`, with the calls that uploads and downloads make."""

    def do_POST(self):
        hub, body = self.server.hub, self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != "Bearer stand-in":
            return self.answer({"error": "Invalid token"}, 401)
        if self.path.endswith("/repos/create"):
            hub.created.append(json.loads(body))
            return self.answer({"url": f"{hub.url}/me/model"})
        if "/preupload/" in self.path:
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [{"path": each["path"], **plain} for each in json.loads(body)["files"]]})
        if "/commit/" in self.path:
            files = dict(hub.commits["main"])
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del files[line["value"]["path"]]
            hub.head = hashlib.sha1(body).hexdigest()
            hub.commits |= {"main": files, hub.head: files}
            return self.answer({"commitUrl": f"{hub.url}/me/model/commit/{hub.head}", "commitOid": hub.head})
        return self.answer({})

    def do_GET(self):
        hub = self.server.hub
        if "/tree/" in self.path:
            return self.answer([{"type": "file", "path": path, "size": 1, "oid": "0"} for path in hub.commits["main"]])
        revision, _, path = self.path.partition("/me/model/resolve/")[2].partition("/")
        if (content := hub.commits.get(revision, {}).get(path)) is None:
            return self.answer({}, 404, {"X-Error-Code": "EntryNotFound"})
        commit = hub.head if revision == "main" else revision
        return self.answer(content, 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()})

    do_HEAD = do_GET

    def answer(self, content, status=200, headers=()):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.hub = SimpleNamespace(url=url, created=[], commits={"main": {}}, head=None)
        settings = {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("HF_TOKEN", "stand-in")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.close_session()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.hub
        server.shutdown()
        huggingface_hub.close_session()


def test_a_pushed_checkpoint_evaluates_as_the_folder_does(train, evaluate, hub, tmp_path):
    train(settings={"supervised.save_every": 2})
    Path("run/private-notes.txt").write_text("not for the Hub")
    address = CliRunner().invoke(app, ["push", "run", "me/model"], catch_exceptions=False).stdout.strip()
    assert address == f"hf://me/model@{hub.head}"
    assert hub.created[0].get("visibility") == "private" or hub.created[0].get("private")

    checkpoints = ["", "stages/supervised/", "stages/supervised/epoch-2/", "stages/meta_baseline/"]
    expected = {folder + name for folder in checkpoints for name in ("config.json", "model.safetensors")}
    expected |= {"README.md", "stages/supervised/metrics.jsonl", "stages/meta_baseline/metrics.jsonl"}
    assert hub.commits["main"].keys() == expected
    assert not any(str(tmp_path.parent).encode() in content for content in hub.commits["main"].values())

    (local,), (remote,) = (evaluate("meta_baseline", checkpoint=each) for each in ("run", "hf://me/model"))
    assert (remote.weights.source, remote.weights.revision) == ("hf://me/model", hub.head)
    assert (remote.weights.hash, remote.episode_accuracies) == (local.weights.hash, local.episode_accuracies)

    fsbench.push(train("protonet", out="other"), "me/model")
    assert not any("supervised" in path for path in hub.commits["main"])
    assert read_checkpoint(address, "supervised/epoch-2").config.training.stage == "supervised/epoch-2"


def test_a_failed_upload_names_the_mend(train, hub, monkeypatch):
    with pytest.raises(fsbench.FsbenchError, match="not a checkpoint"):
        fsbench.push("run", "me/model")
    train("protonet")
    with pytest.raises(fsbench.FsbenchError, match="OWNER/REPO"):
        fsbench.push("run", "me/model@v2")
    monkeypatch.setenv("HF_TOKEN", "expired")
    with pytest.raises(fsbench.FsbenchError, match="hf auth login"):
        fsbench.push("run", "me/model")
    assert not hub.created


def test_names_stay_text_in_the_model_card(train):
    config = read_checkpoint(str(train("protonet"))).config
    write_card(Path("card"), config.model_copy(update={"training_classes": ["<img src=x>", "[a](b)\n# c", "oak_tree"]}))
    card = ModelCard.load("card/README.md")
    assert card.data.library_name == "fsbench"
    assert r"&lt;img src=x&gt;, \[a\](b) \# c, oak_tree" in card.text
