"""Both verifiers on logs rewritten, re-hashed and re-signed with the real key."""

import copy
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pytest
from blake3 import blake3

from pawl_verify.journal import FRAME_LOG, LEDGER, Format
from pawl_verify.records import (
    Checkpoint,
    Clean,
    Debit,
    DomainUse,
    Gap,
    LedgerAccount,
    LedgerRebuilt,
    LoggedAccount,
    LoggedFrame,
    LoggedOutcome,
    Mismatch,
    Opening,
    RecentDebit,
    Record,
    Retry,
    RetryCount,
    SetAside,
    Started,
)

from .agreement import agreed_verdict
from .conftest import Homes
from .forgery import Forgery

CODER, PAYER, IDLE = range(3)
PAY = int.from_bytes(blake3(b"pay").digest()[:8], "big")
BANK = 0xFFFFFFFF00000001
Edit = Callable[[Forgery], object]


def law_edit(nth: int, *path: str | int, value: object) -> Edit:
    def edit(law: Any) -> None:  # noqa: ANN401 (JSON)
        for step in path[:-1]:
            law = law[step]
        law[path[-1]] = value

    return lambda log: log.change_law(nth, edit)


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

#: One record of every kind, to put where it may not belong.
STRANGERS: list[Record] = [
    Opening(0, 1),
    DomainUse(BANK, 0, PAYER, 1),
    Started(bytes(32)),
    Clean(),
    LedgerAccount(3, 1, 1, 5, 5, 0, 0),
    RecentDebit(1, BANK, 1, bytes(32), PAYER, 0),
    LoggedAccount(IDLE, 1, 1, 0, 0, 0),
    LoggedOutcome(1, bytes(32), 1, 2),
    Checkpoint(bytes(64)),
    SetAside(1, bytes(32)),
    Mismatch(bytes(32), 1, bytes(56), b"why"),
    Retry(1, bytes(32), bytes(32), bytes(16), 0, 0, 0, 0),
    RetryCount(0),
    Gap(0, 0, bytes(32)),
    LedgerRebuilt(),
]


def test_a_faithful_rewrite_is_valid(homes: Homes, tmp_path: Path) -> None:
    assert agreed_verdict(Forgery(homes.last).write(tmp_path)) == agreed_verdict(homes.last)


@pytest.mark.parametrize("name", UNLAWFUL)
def test_an_unlawful_log_is_refused_for_its_fault(homes: Homes, tmp_path: Path, name: str) -> None:
    (edit, problem), log = UNLAWFUL[name], Forgery(homes.last)
    edit(log)
    assert re.search(problem, agreed_verdict(log.write(tmp_path))["problem"])


def small_edits(original: Forgery) -> Iterator[tuple[str, Forgery]]:
    """Each record removed, repeated, moved on and with each number off by one, and strangers after it."""
    last_of_kind = {(type(original.batch(spot)[spot.record]), spot.batch == 0): spot for spot in original.spots()}
    for spot in original.spots():
        batch = original.batch(spot)
        record, following = batch[spot.record], batch[spot.record + 1 : spot.record + 2]
        edits = {"removed": following, "repeated": [record, record, *following], "moved on": [*following, record]}
        for field in fields(record):
            value = getattr(record, field.name)
            for near in (value - 1, value + 1) if isinstance(value, int) else ():
                if 0 <= near < 2**64:
                    edits[f"{field.name} = {near}"] = [replace(record, **{field.name: near}), *following]
        if spot in last_of_kind.values():
            edits |= {f"then {type(other).__name__}": [record, other, *following] for other in STRANGERS}
        for name, records in edits.items():
            edited = copy.copy(original)
            edited.segments = [[list(batch) for batch in segment] for segment in original.segments]
            edited.batch(spot)[spot.record : spot.record + 2] = records
            yield f"{type(record).__name__} at {spot}: {name}", edited


@pytest.mark.parametrize(
    ("form", "archived"), [(FRAME_LOG, 0), (FRAME_LOG, 3), (LEDGER, 0)], ids=["log", "archived", "ledger"]
)
def test_the_verifiers_agree_on_every_small_edit(homes: Homes, tmp_path: Path, form: Format, archived: int) -> None:
    shutil.copytree(homes.last / "frames", tmp_path / "frames")
    verdicts, disagreements = set(), []
    original = Forgery(homes.last, form)
    for name, edited in small_edits(original):
        if edited.segments[archived:] == original.segments[archived:]:
            continue
        folder = edited.write(tmp_path / ("ledger" if form == LEDGER else "frames"))
        for segment in sorted(folder.iterdir())[:archived]:
            segment.unlink()
        try:
            verdicts.add(agreed_verdict(tmp_path if form == LEDGER else folder)["ok"])
        except AssertionError as disagreement:
            disagreements.append(f"{name}: {str(disagreement).splitlines()[0]}")
    assert not disagreements, "\n".join(disagreements)
    assert verdicts == {True, False}
