"""A real deployment's history under its operators."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from .deployment import Deployment, kill_with_a_debit_in_flight, spend

BUYER, CLERK, GONE, IDLE = range(4)
LEAVER = "[agent.gone]\ncapacity = 5\n"
LAW = f"""
[approval]
timeout = 600
[agent.buyer]
capacity = 10_000
unattended = 5000
rate = 1000
domains = ["pay", "bank", "wire"]
[agent.clerk]
capacity = 1000
loop_brake = true
domains = ["pay", "wire"]
{LEAVER}
[agent.idle]
capacity = 5
[domain.pay]
kind = "frame"
approval_above = 100
[domain.bank]
kind = "frame"
id = "0xffffffff00000001"
[domain.wire]
kind = "frame"
approval = true
"""


@dataclass(frozen=True)
class Overseen:
    """Copies of one home, as its history went on."""

    #: After one orderly run, with every kind of ruling. `clerk` is paused and revoked.
    first: Path
    #: After a forfeit, a timeout, a renewal and a change of operators: four laws in four segments.
    last: Path


def oversee(root: Path) -> Overseen:
    pawl = Deployment(root / "overseen")

    def copy(name: str) -> Path:
        return Path(shutil.copytree(pawl.home, root / f"overseen-{name}", ignore=shutil.ignore_patterns("run")))

    pawl.write_law(LAW)
    pawl.pawl("seal")
    with pawl.running():
        assert pawl.act("buyer", spend("pay", 100))
        assert pawl.answer("buyer", spend("pay", 101), "--yes", {"Pawl-Turn": "turn-1", "Idempotency-Key": "one"})
        assert pawl.answer("buyer", spend("pay", 101), "--yes")
        assert not pawl.answer("buyer", spend("wire", 1), "--deny")
        assert pawl.act("clerk", spend("pay", 9))
        with closing(pawl.send("buyer", spend("wire", 2))):
            pawl.wait_for_questions(1)
        pawl.wait_for_questions(0)
        for ruling in ("check-in buyer", "pause", "resume buyer", "pause clerk", "revoke clerk"):
            pawl.pawl(*ruling.split())
        left_waiting = pawl.send("buyer", spend("wire", 3))
        pawl.wait_for_questions(1)
    left_waiting.close()
    first = copy("first")

    with pawl.running() as up:
        kill_with_a_debit_in_flight(pawl, up, "buyer")
    with pawl.running():
        pawl.pawl("check-in", "buyer")

    pawl.write_law(LAW.replace("timeout = 600", "timeout = 1"))
    pawl.pawl("seal")
    with pawl.running():
        assert not pawl.act("buyer", spend("wire", 4))

    pawl.write_law(LAW.replace(LEAVER, ""))
    pawl.pawl("renew", "clerk", "--seal", "--reinstate")
    with pawl.running():
        pawl.pawl("resume")
        assert pawl.answer("clerk", spend("wire", 5), "--yes")

    day, night = (root / f"{name}.key" for name in ("day", "night"))
    operators = [pawl.pawl("operator", key.stem, "--key", str(key)) for key in (day, night)]
    pawl.write_law(LAW.replace(LEAVER, "") + "".join(operators))
    shutil.copy(pawl.home / "operator.key", root / "first.key")
    pawl.pawl("seal")
    with pawl.running():
        assert not pawl.answer("clerk", spend("wire", 6), f"--deny --key {day}")
        assert pawl.answer("clerk", spend("wire", 7), f"--yes --key {night}")
    last = copy("last")
    shutil.copy(root / "first.key", last / "operator.key")
    return Overseen(first, last)
