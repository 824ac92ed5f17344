"""Drives the real `pawl`, which the variable PAWL names."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

PAWL = os.environ["PAWL"]
TIMEOUT_SECONDS = 120


def pawl_verify(folder: Path) -> dict[str, Any]:
    """The verdict of `pawl verify` on a folder of segments, or on a home."""
    done = subprocess.run([PAWL, "verify", "--json", folder], capture_output=True, timeout=TIMEOUT_SECONDS, check=False)
    assert done.returncode in (0, 1), done.stderr
    verdict: dict[str, Any] = json.loads(done.stdout)
    assert verdict["ok"] == (done.returncode == 0)
    return verdict


class Deployment:
    def __init__(self, home: Path) -> None:
        self.home = home
        home.mkdir(mode=0o700)

    def pawl(self, *arguments: str) -> str:
        command = [PAWL, "--home", str(self.home), *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_SECONDS, check=True).stdout

    def write_law(self, source: str) -> None:
        (self.home / "law.toml").write_text(source)

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[bytes]]:
        """Runs the pipeline, and then stops it in order unless it was killed."""
        command = [PAWL, "--home", str(self.home), "up"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as up:
            try:
                self._wait_until_serving(up)
                yield up
            finally:
                up.terminate()
                assert up.wait(TIMEOUT_SECONDS) in (0, -signal.SIGKILL)

    def _wait_until_serving(self, up: subprocess.Popen[bytes]) -> None:
        for _ in range(TIMEOUT_SECONDS * 20):
            try:
                with closing(self._connect()) as connection:
                    connection.request("GET", "/health")
                    connection.getresponse().read()
                    return
            except (FileNotFoundError, ConnectionError):
                try:
                    raise AssertionError(f"pawl up exited with {up.wait(0.05)}")
                except subprocess.TimeoutExpired:
                    continue
        raise AssertionError("pawl up did not start")

    def _connect(self) -> HTTPConnection:
        connection = HTTPConnection("pawl")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(TIMEOUT_SECONDS)
        connection.sock.connect(str(self.home / "run/gate.sock"))
        return connection

    def send(self, agent: str, request: dict[str, Any], headers: dict[str, str] | None = None) -> HTTPConnection:
        """Sends one action, and leaves the reply unread."""
        token = (self.home / "tokens" / agent).read_text().strip()
        connection = self._connect()
        connection.request(
            "POST", "/action", json.dumps(request), {"Authorization": f"Bearer {token}", **(headers or {})}
        )
        return connection

    def act(self, agent: str, request: dict[str, Any], headers: dict[str, str] | None = None) -> bool:
        """Whether the action was authorized."""
        with closing(self.send(agent, request, headers)) as connection:
            return bool(json.load(connection.getresponse())["status"] == "AUTHORIZED")
