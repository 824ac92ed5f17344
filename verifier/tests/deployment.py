"""Drives the real `pawl`, which the variable PAWL names."""

import json
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

PAWL = os.environ["PAWL"]
TIMEOUT_SECONDS = 120


def spend(domain: str, magnitude: int) -> dict[str, Any]:
    return {"domain": domain, "magnitude": magnitude}


def pawl_verify(folder: Path, *options: str) -> dict[str, Any]:
    """The verdict of `pawl verify` on a folder of segments, or on a home."""
    command = [str(PAWL), "verify", "--json", str(folder), *options]
    done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS, check=False)
    assert done.returncode in (0, 1, 3), done.stderr
    verdict: dict[str, Any] = json.loads(done.stdout)
    assert (verdict["ok"], verdict["valid"]) == (done.returncode == 0, done.returncode != 1)
    return verdict


class Deployment:
    def __init__(self, home: Path) -> None:
        self.home = home
        home.mkdir(mode=0o700, exist_ok=True)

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

    def wait_for_questions(self, count: int) -> list[str]:
        """The ids of the questions that wait, once there are that many."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while len(lines := self.pawl("approve", "--json").splitlines()) != count:
            assert time.monotonic() < deadline, f"{len(lines)} questions wait"
            time.sleep(0.01)
        return [json.loads(line)["question"] for line in lines]

    def answer(self, agent: str, request: dict[str, Any], options: str, headers: dict[str, str] | None = None) -> bool:
        """Whether an action was authorized, after `pawl approve` with those options."""
        with closing(self.send(agent, request, headers)) as connection:
            self.pawl("approve", *self.wait_for_questions(1), *options.split())
            return bool(json.load(connection.getresponse())["status"] == "AUTHORIZED")


def kill_with_a_debit_in_flight(pawl: Deployment, up: subprocess.Popen[bytes], agent: str) -> None:
    children = [
        int(pid) for task in Path(f"/proc/{up.pid}/task").iterdir() for pid in (task / "children").read_text().split()
    ]
    (membrane,) = (pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "pawl-membrane\n")
    os.kill(membrane, signal.SIGSTOP)
    try:
        with closing(pawl.send(agent, spend("bank", 3))):
            deadline = time.monotonic() + TIMEOUT_SECONDS
            debit = (0xFFFFFFFF00000001).to_bytes(8, "little") + (3).to_bytes(8, "little")
            while not any(debit in segment.read_bytes() for segment in pawl.home.glob("ledger/*.ledger")):
                assert time.monotonic() < deadline, "the shield made no debit"
                time.sleep(0.01)
    finally:
        stages = [os.pidfd_open(pid) for pid in children]
        for pid in (up.pid, *children):
            os.kill(pid, signal.SIGSTOP)
        for pid in (*children, up.pid):
            os.kill(pid, signal.SIGKILL)
        for stage in stages:
            select.select([stage], [], [], TIMEOUT_SECONDS)
            os.close(stage)
        up.wait(TIMEOUT_SECONDS)
