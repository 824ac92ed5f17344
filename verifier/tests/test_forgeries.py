"""Both verifiers on logs rewritten, re-hashed and re-signed with the real key."""

import re
from pathlib import Path

import pytest
from blake3 import blake3

from pawl_verify.journal import FRAME_LOG, LEDGER, Format
from pawl_verify.records import (
    Checkpoint,
    Clean,
    Debit,
    DomainUse,
    LoggedAccount,
    LoggedFrame,
    LoggedOutcome,
    Opening,
    RetryCount,
    Started,
)

from .agreement import agreed_verdict, require_agreement
from .conftest import Homes
from .forgery import Edit, Forgery, law_edit, small_edits

CODER, PAYER, IDLE = range(3)
PAY = int.from_bytes(blake3(b"pay").digest()[:8], "big")
BANK = 0xFFFFFFFF00000001

# The frames, from 0: under law 1, coder's write, pay and list, payer's 50 and 10, and coder's write. Then payer's 27
# under law 2, payer's 50 under law 3, and coder's list and pay under law 4.
UNLAWFUL: dict[str, tuple[Edit, str]] = {
    "overspend": (lambda log: log.change(LoggedFrame, 6, magnitude=28), "payer is past its capacity"),
    "overspend a domain": (lambda log: log.change(LoggedFrame, 4, magnitude=21), "past the domain's capacity"),
    "overspend by forfeit": (lambda log: log.change(Debit, 0, magnitude=41), "payer is past its capacity"),
    "act too often": (law_edit(0, "accounts", CODER, "actions", value=2), "coder is past its actions"),
    "pass max_magnitude": (lambda log: log.change(LoggedFrame, 3, magnitude=51), "magnitude 51 is out of bounds"),
    "spend nothing": (lambda log: log.change(LoggedFrame, 3, magnitude=0), "magnitude 0 is out of bounds"),
    "underpay": (lambda log: log.change(LoggedFrame, 0, magnitude=4), "magnitude 4 is out of bounds"),
    "ignore a closing": (lambda log: log.change(LoggedFrame, 4, agent=CODER), "is closed to coder"),
    "ignore a lapsed closing": (lambda log: log.change(LoggedFrame, 6, agent=CODER, domain_id=PAY), "is closed"),
    "ignore a closing after renewal": (lambda log: log.change(LoggedFrame, 7, agent=CODER), "is closed to coder"),
    "use no grant": (lambda log: log.change(LoggedFrame, 1, domain_id=BANK), "coder is not granted"),
    "invent an agent": (lambda log: log.change(LoggedFrame, 1, agent=9), "agent 9 may not act"),
    "spend in an old term": (lambda log: log.change(LoggedFrame, 7, term=1), "term is not its account's"),
    "drop a frame": (lambda log: log.remove(LoggedFrame, 3), "no frame 4 |engagement 5 follows 3|follows no"),
    "drop a forfeit": (lambda log: log.remove(Debit, 0), "snapshot's accounts"),
    "repeat a frame": (lambda log: log.insert_after(LoggedFrame, 1, log.find(LoggedFrame, 1)[2]), "2 follows 2"),
    "repeat an outcome": (lambda log: log.insert_after(LoggedOutcome, 1, log.find(LoggedOutcome, 1)[2]), "awaits"),
    "end a forfeit": (lambda log: log.change(LoggedOutcome, -1, engagement=7), "no frame 7 awaits"),
    "refund in a snapshot": (lambda log: log.change(LoggedAccount, 0, units=0), "snapshot's accounts"),
    "forget a use": (lambda log: log.remove(DomainUse, 0), "snapshot's accounts"),
    "forget retries": (lambda log: log.change(RetryCount, 1, count=0), "RetryCount"),
    "rewind a snapshot": (lambda log: log.change(Opening, 1, engagement=0), "engagement number"),
    "misname a law": (lambda log: log.change(Opening, 1, law_serial=3), "serial is not its law's"),
    "start in debt": (lambda log: log.change(Opening, 0, engagement=1), "a new log is not empty"),
    "raise a capacity": (law_edit(1, "accounts", PAYER, "capacity", value=101), "raises a limit of payer"),
    "lift an action limit": (law_edit(1, "accounts", CODER, "actions", value=None), "raises a limit of coder"),
    "reopen within a term": (law_edit(1, "accounts", IDLE, "reopened", value=2), "reopens idle"),
    "lower a term": (law_edit(3, "accounts", IDLE, "term", value=0), "lowers the term of idle"),
    "rename an account": (law_edit(1, "accounts", IDLE, "name", value="other"), "moves the account of idle"),
    "drop a closing": (law_edit(1, "closings", value=[]), "drops or shortens a closing"),
    "shorten a closing": (law_edit(1, "closings", 0, "until", value=0), "drops or shortens a closing"),
    "drop a domain's id": (law_edit(1, "domain_ids", value={}), "domain's id"),
    "take another deployment's law": (law_edit(0, "deployment", value="00" * 32), "another deployment"),
    "hide behind a checkpoint": (lambda log: log.insert_after(Checkpoint, -1, Clean()), "shares its batch"),
    "snapshot in mid-segment": (lambda log: log.insert_after(Started, 0, RetryCount(0)), "may not stand"),
}


def test_a_faithful_rewrite_is_valid(homes: Homes, tmp_path: Path) -> None:
    verdict = agreed_verdict(Forgery(homes.last).write(tmp_path))
    assert verdict["valid"]
    assert verdict == agreed_verdict(homes.last / "frames")


@pytest.mark.parametrize("name", UNLAWFUL)
def test_an_unlawful_log_is_refused_for_its_fault(homes: Homes, tmp_path: Path, name: str) -> None:
    (edit, problem), log = UNLAWFUL[name], Forgery(homes.last)
    edit(log)
    assert re.search(problem, agreed_verdict(log.write(tmp_path))["problem"])


@pytest.mark.parametrize(
    ("form", "archived"), [(FRAME_LOG, 0), (FRAME_LOG, 3), (LEDGER, 0)], ids=["log", "archived", "ledger"]
)
def test_the_verifiers_agree_on_every_small_edit(homes: Homes, tmp_path: Path, form: Format, archived: int) -> None:
    original = Forgery(homes.last, form)
    require_agreement(homes.last, original, small_edits(original), archived, tmp_path)
