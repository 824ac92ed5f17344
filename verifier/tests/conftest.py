"""One real deployment's history, made once."""

import base64
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .deployment import TIMEOUT_SECONDS, Deployment

LAW = """
workspace_root = "{root}/work"
[agent.coder]
capacity = 1000
actions = 9
domains = ["files", "customers", "pay"]
[agent.payer]
capacity = 100
domains = ["pay", "bank"]
[agent.idle]
capacity = 5
[domain.files]
kind = "files"
write = true
cost = 2
cost_per_kib = 3
[domain.customers]
kind = "files"
root = "{root}/customers"
closes = ["pay"]
[domain.pay]
kind = "frame"
max_magnitude = 50
capacity = 70
[domain.bank]
kind = "frame"
id = "0xffffffff00000001"
"""
WRITE = {"domain": "files", "op": "write", "args": {"path": "a.txt", "content": "hi"}}
LIST_CUSTOMERS = {"domain": "customers", "op": "list"}


def spend(domain: str, magnitude: int) -> dict[str, Any]:
    return {"domain": domain, "magnitude": magnitude}


@dataclass(frozen=True)
class Homes:
    """Copies of one home, as its history went on."""

    #: After one orderly run under law 1. `coder` has closed `pay`, and `payer` has spent 60 there.
    first: Path
    #: Killed, with a debit that only the ledger has.
    killed: Path
    #: After the forfeit, an amendment, a renewal and a reopening: four laws in four segments.
    last: Path


@pytest.fixture(scope="session")
def root() -> Iterator[Path]:
    """Short enough for the paths of sockets."""
    with tempfile.TemporaryDirectory(prefix="pawl-") as folder:
        yield Path(folder)


@pytest.fixture(scope="session")
def homes(root: Path) -> Homes:
    for folder in ("work/coder", "customers"):
        (root / folder).mkdir(parents=True)
    pawl, law = Deployment(root / "home"), LAW.format(root=root)

    def copy(name: str) -> Path:
        return Path(shutil.copytree(pawl.home, root / name, ignore=shutil.ignore_patterns("run")))

    pawl.write_law(law)
    pawl.pawl("seal")
    with pawl.running():
        assert pawl.act("coder", WRITE, {"Pawl-Turn": "turn-1", "Idempotency-Key": "one"})
        assert pawl.act("coder", spend("pay", 7) | {"payload": "aGk="})
        assert pawl.act("coder", LIST_CUSTOMERS)
        assert not pawl.act("coder", spend("pay", 1))
        assert pawl.act("payer", spend("pay", 50), {"Idempotency-Key": "two"})
        assert pawl.act("payer", spend("pay", 10))
    first = copy("first")

    with pawl.running() as up:
        kill_with_a_debit_in_flight(pawl, up)
    killed = copy("killed")

    # The closing lapses, yet still binds `coder`.
    pawl.write_law(law.replace('closes = ["pay"]', "").replace("capacity = 100\n", "capacity = 90\n"))
    pawl.pawl("seal")
    with pawl.running():
        assert not pawl.act("coder", spend("pay", 1))
        assert pawl.act("payer", spend("bank", 27))
        assert not pawl.act("payer", spend("bank", 1))

    pawl.pawl("renew", "coder", "payer")
    with pawl.running():
        assert not pawl.act("coder", spend("pay", 1))
        assert pawl.act("payer", spend("pay", 50))

    pawl.pawl("renew", "coder", "--reopen")
    with pawl.running():
        assert pawl.act("coder", LIST_CUSTOMERS)
        assert pawl.act("coder", spend("pay", 1), {"Idempotency-Key": "three"})
    return Homes(first, killed, copy("last"))


def kill_with_a_debit_in_flight(pawl: Deployment, up: subprocess.Popen[bytes]) -> None:
    children = [
        int(pid) for task in Path(f"/proc/{up.pid}/task").iterdir() for pid in (task / "children").read_text().split()
    ]
    (membrane,) = (pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "pawl-membrane\n")
    assert pawl.act("coder", WRITE)
    os.kill(membrane, signal.SIGSTOP)
    try:
        with closing(pawl.send("payer", spend("bank", 3))):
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


@pytest.fixture(scope="session")
def rolled_over(root: Path) -> Path:
    """A home whose log began its second segment by size, in the middle of a run."""
    pawl = Deployment(root / "rolled")
    pawl.write_law('[agent.a]\ncapacity = 1000\ndomains = ["pay"]\n[domain.pay]\nkind = "frame"\n')
    pawl.pawl("seal")
    request = spend("pay", 1) | {"payload": base64.b64encode(bytes(range(256)) * 256).decode()}
    with pawl.running():
        for number in range(270):
            assert pawl.act("a", request, {"Idempotency-Key": f"key-{number}"})
    return pawl.home
