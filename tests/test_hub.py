"""The Hub's refusals, from a stand-in server to the user's message."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.helpers import command


@pytest.fixture
def refusing_hub(tmp_path):
    """The environment of a process whose token may not read gated repositories."""

    class Refusal(BaseHTTPRequestHandler):
        def refuse(self):
            self.send_response(403)
            self.send_header("X-Error-Message", "Enable gated repositories in the token's settings")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_HEAD = do_POST = refuse

    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever).start()
        caches = dict.fromkeys(["HF_HOME", "HF_HUB_CACHE"], str(tmp_path)) | {"HF_HUB_DISABLE_TELEMETRY": "1"}
        yield os.environ | caches | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        server.shutdown()


@pytest.mark.parametrize("line", ["run --method protonet", "data prepare ilsvrc_2012"])
def test_a_refusal_is_not_a_network_fault(refusing_hub, line):
    done = command(*line.split(), env=refusing_hub)
    assert done.returncode == 1
    assert "Enable gated repositories in the token's settings" in done.stderr
    assert "cannot be reached" not in done.stderr
