"""The histories of real deployments, each made once."""

import base64
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from .deployment import Deployment, kill_with_a_debit_in_flight, spend
from .overseen import Overseen, oversee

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
        assert pawl.act("coder", WRITE)
        kill_with_a_debit_in_flight(pawl, up, "payer")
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


@pytest.fixture(scope="session")
def overseen(root: Path) -> Overseen:
    return oversee(root)


@pytest.fixture(scope="session")
def rolled_over(root: Path) -> Path:
    """A home whose log began its second segment by size, in the middle of a run."""
    pawl = Deployment(root / "rolled")
    pawl.write_law('[agent.a]\ncapacity = 1000\ndomains = ["pay"]\n[domain.pay]\nkind = "frame"\napproval_above = 1\n')
    pawl.pawl("seal")
    request = spend("pay", 1) | {"payload": base64.b64encode(bytes(range(256)) * 256).decode()}
    with pawl.running():
        pawl.pawl("check-in")
        for number in range(269):
            assert pawl.act("a", request, {"Idempotency-Key": f"key-{number}"})
        assert pawl.answer("a", spend("pay", 2), "--yes")
    return pawl.home
