"""Both verifiers on what the real pipeline wrote."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .agreement import agreed_verdict
from .conftest import Homes
from .deployment import PAWL, Deployment, pawl_verify, spend


def test_a_log_with_a_forfeit_amendments_and_renewals_is_valid(homes: Homes) -> None:
    verdict = agreed_verdict(homes.last)
    assert verdict["valid"]
    assert verdict["ends_clean"]
    assert [verdict["counts"][name] for name in ("segments", "frames", "forfeits")] == [4, 10, 1]
    spent = {name: (account["term"], account["units"]) for name, account in verdict["accounts"].items()}
    assert spent == {"coder": (3, 2), "payer": (2, 50)}


def test_the_accounts_are_those_of_pawl_status(homes: Homes) -> None:
    for home in (homes.first, homes.last):
        status = json.loads(subprocess.check_output([PAWL, "--home", home, "status", "--json"]))
        theirs = {
            agent["agent"]: (agent["term"], agent["capacity"] - agent["units_left"]) for agent in status["agents"]
        }
        ours = {name: (account["term"], account["units"]) for name, account in agreed_verdict(home)["accounts"].items()}
        assert ours | {"idle": (1, 0)} == theirs


def test_after_a_kill_the_log_is_valid_and_the_ledger_is_ahead(homes: Homes) -> None:
    assert agreed_verdict(homes.killed / "frames")["ends_clean"] is False
    assert agreed_verdict(homes.killed)["problem"] == "the ledger ends at engagement 7 and the log at 6"


@pytest.mark.parametrize("archived", [1, 2, 3])
def test_archiving_the_oldest_segments_leaves_the_same_accounts(homes: Homes, tmp_path: Path, archived: int) -> None:
    home = shutil.copytree(homes.last, tmp_path / "home")
    for segment in sorted(home.glob("frames/*.log"))[:archived]:
        segment.unlink()
    assert agreed_verdict(home)["accounts"] == agreed_verdict(homes.last)["accounts"]
    command = [sys.executable, "-m", "pawl_verify", str(home / "frames"), "--ledger", str(home / "ledger")]
    for options, status in (([], 3), (["--archived"], 0)):
        assert subprocess.run(command + options, capture_output=True, check=False).returncode == status
        assert pawl_verify(home, *options)["ok"] == (status == 0)


def test_a_log_that_rolled_over_is_valid_whole_and_archived(rolled_over: Path, tmp_path: Path) -> None:
    whole = agreed_verdict(rolled_over)
    assert (whole["counts"]["segments"], whole["counts"]["frames"]) == (2, 270)
    shutil.copy(rolled_over / "frames/0000000002.log", tmp_path)
    assert agreed_verdict(tmp_path)["accounts"] == whole["accounts"]


@pytest.mark.parametrize(("lost", "frames"), [("ledger", 11), ("frames", 1)])
def test_a_repaired_home_is_valid_and_keeps_its_spending(homes: Homes, root: Path, lost: str, frames: int) -> None:
    pawl = Deployment(root / f"lost-{lost}")
    shutil.copytree(homes.last, pawl.home, dirs_exist_ok=True)
    (pawl.home / "run").mkdir(mode=0o700)
    for segment in (pawl.home / lost).iterdir():
        segment.unlink()
    pawl.pawl("repair")
    assert agreed_verdict(pawl.home)["accounts"].items() >= agreed_verdict(homes.last)["accounts"].items()
    with pawl.running():
        assert pawl.act("payer", spend("bank", 40))
    verdict = agreed_verdict(pawl.home)
    assert (verdict["counts"]["frames"], verdict["accounts"]["payer"]["units"]) == (frames, 90)


def test_a_ledger_of_another_time_or_deployment_is_refused(homes: Homes, rolled_over: Path, tmp_path: Path) -> None:
    pairs = [(homes.first, homes.last), (homes.last, homes.first), (homes.last, rolled_over)]
    for number, (log, ledger) in enumerate(pairs):
        shutil.copytree(log / "frames", tmp_path / f"{number}/frames")
        shutil.copytree(ledger / "ledger", tmp_path / f"{number}/ledger")
        assert not agreed_verdict(tmp_path / str(number))["valid"]


def test_the_command_prints_the_verdict_and_exits_by_it(homes: Homes, tmp_path: Path) -> None:
    def run(*arguments: Path | str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([sys.executable, "-m", "pawl_verify", *arguments], capture_output=True, check=False)

    for home, status in ((homes.last, 0), (homes.killed, 1)):
        done = run(home / "frames", "--ledger", home / "ledger")
        assert (done.returncode, json.loads(done.stdout)) == (status, agreed_verdict(home))
    assert run(tmp_path / "missing").returncode == 2
    alone = run(homes.last / "frames")
    assert (alone.returncode, json.loads(alone.stdout)["ok"]) == (3, False)
    assert b"add --ledger" in alone.stderr
