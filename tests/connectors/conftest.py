import json
import os
import runpy
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from satwarden import cli
from satwarden.audit import keys
from satwarden.policy import Policy

_ground = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("ground.py"))))


@pytest.fixture(scope="session")
def rig():
    """The names of ground.py."""
    if not (shutil.which("java") and any(_ground.JARS.glob("yamcs-core-*.jar"))):
        give_up = pytest.fail if os.environ.get("REQUIRE_YAMCS") else pytest.skip
        give_up("A Yamcs server needs java on the path, and the jars that scripts/test installs.")
    return _ground


@pytest.fixture(scope="session")
def guarded(bench, tmp_path_factory):
    """The bench's model, under a policy by which two approvers may command safe mode, and their own folders."""
    homes = [tmp_path_factory.mktemp(name) for name in ("first", "second")]
    policy = Policy(
        critical_score=1,
        gates={"dwell_s": 0, "critical_dwell_s": 0},
        approvers={home.name: keys.public_hex(keys.key_at(home / "keys" / keys.PRIVATE_FILE)) for home in homes},
        procedures=[{"action": "safe_mode", "commands": ["SET_POWER(level: 3)", "ENTER_SAFE_MODE"]}],
    )
    mission = bench.model.mission.model_copy(update={"policy": policy}).with_limits({"a": (None, 0.4)})
    return SimpleNamespace(model=bench.model.with_mission(mission), homes=homes)


@pytest.fixture
def login(monkeypatch):
    monkeypatch.setenv("SATWARDEN_YAMCS_PASSWORD", "satwarden-password")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """The command line, in a scratch folder. Returns all that it printed."""

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["satwarden", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = "".join(capsys.readouterr())
        assert ended.value.code == status, printed
        return printed

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def receiver():
    """A webhook on loopback. It gives the `answers` in turn, and then 204."""
    seen = SimpleNamespace(requests=[], answers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body, **json.loads(body)))
            status, headers = seen.answers.pop(0) if seen.answers else (204, {})
            if status:
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()

        def do_GET(self):
            seen.requests.append(SimpleNamespace(path=self.path))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        seen.url = f"http://127.0.0.1:{server.server_port}/hook/private-part"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield seen
        server.shutdown()
