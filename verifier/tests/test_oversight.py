"""Both verifiers on logs with questions, rulings and restraints: as they were written, and forged."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from blake3 import blake3
from nacl.signing import SigningKey

from pawl_verify.journal import FRAME_LOG, LEDGER, Format
from pawl_verify.oversight import CURRENT_MICROSECONDS, EVERY_AGENT
from pawl_verify.records import (
    Act,
    Approval,
    Clean,
    Debit,
    Lapse,
    LoggedAccount,
    LoggedFrame,
    LoggedLaw,
    Question,
    Record,
    Restraint,
    RetryCount,
    Revoked,
    Ruling,
    Started,
)

from .agreement import agreed_verdict, require_agreement
from .deployment import Deployment, spend
from .forgery import Edit, Forgery, law_edit, small_edits
from .overseen import BUYER, CLERK, GONE, IDLE, Overseen

# The Rulings, from 0, as `overseen` gives them. The first two Approvals are those of the first two Rulings.
APPROVAL, SECOND_APPROVAL, DENIAL, CHECK_IN, PAUSE_ALL, RESUME, PAUSE, REVOCATION = range(8)
GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
STRANGER = SigningKey(bytes(32))


def ruling(log: Forgery, nth: int) -> Ruling:
    return log.find(Ruling, nth)[2]


def reruled(nth: int, **terms: Any) -> Edit:  # noqa: ANN401 (fields of several types)
    """Changes a Ruling's terms, which its operator signs again."""
    return lambda log: log.put(Ruling, nth, log.signed(replace(ruling(log, nth), **terms)))


def reapprove(log: Forgery, nth: int, **terms: Any) -> None:  # noqa: ANN401 (fields of several types)
    signed = log.signed(replace(log.find(Approval, nth)[2].ruling, **terms))
    log.change(Approval, nth, signed=signed.encode())


def expires_in(microseconds: int) -> Edit:
    return lambda log: reapprove(log, 0, expires=log.find(Approval, 0)[0].time + microseconds)


def use_twice(log: Forgery) -> None:
    log.change(Approval, 1, signed=log.find(Approval, 0)[2].signed)


def use_again_after_a_start(log: Forgery) -> None:
    use_twice(log)
    batch, at, _ = log.find(Approval, 1)
    batch.insert(at, log.find(Started, 0)[2])


def approve_needlessly(log: Forgery) -> None:
    batch, at, frame = log.find(LoggedFrame, 0)
    signed = log.signed(replace(ruling(log, APPROVAL), request=frame.digest, nonce=bytes(16)))
    batch.insert(at, Approval(frame.engagement, signed.encode()))


def part_from_its_frame(log: Forgery) -> None:
    spot = next(log.spots(Approval))
    batch = log.batch(spot)
    log.segments[spot.segment].insert(spot.batch, batch.with_records(batch[: spot.record + 1]))
    del batch[: spot.record + 1]


def revoke_early(log: Forgery) -> None:
    log.insert_after(Started, 0, ruling(log, REVOCATION))
    log.remove(Ruling, REVOCATION + 1)


def swap_restraints(log: Forgery) -> None:
    batch, at, _ = log.find(Restraint, 0)
    batch[at : at + 2] = batch[at + 1], batch[at]


def after_the_stop(kind: type[Record], nth: int = 0) -> Edit:
    def edit(log: Forgery) -> None:
        record = log.find(kind, nth)[2]
        log.remove(kind, nth)
        log.insert_after(Clean, 1, record)

    return edit


def under_law_1(edit: Edit) -> Edit:
    """Edits the first law alone, and has the operator sign every ruling for the law that results."""

    def edit_and_sign(log: Forgery) -> None:
        log.keep_segments(1)
        edit(log)
        digest = blake3(log.find(LoggedLaw, 0)[2].tail).digest()
        for nth in range(len(list(log.spots(Ruling)))):
            reruled(nth, law=digest)(log)
        for nth in range(len(list(log.spots(Approval)))):
            reapprove(log, nth, law=digest)

    return edit_and_sign


def add_operator(key: str | None) -> Edit:
    def edit(law: Any) -> None:  # noqa: ANN401 (JSON)
        law["operators"].append({"name": "other", "key": key or law["operators"][0]["key"]})

    return under_law_1(lambda log: log.change_law(0, edit))


def sign_with_no_key(log: Forgery) -> None:
    """A lax verifier takes this signature for any message."""
    identity = (1).to_bytes(32, "little")
    add_operator(identity.hex())(log)
    log.change(Ruling, DENIAL, operator=1, signature=identity + bytes(32))


def widen_signature(log: Forgery) -> None:
    signature = ruling(log, DENIAL).signature
    scalar = int.from_bytes(signature[32:], "little") + GROUP_ORDER
    log.change(Ruling, DENIAL, signature=signature[:32] + scalar.to_bytes(32, "little"))


def forfeit_in_pay(**fields: int) -> Edit:
    def edit(log: Forgery) -> None:
        log.keep_segments(1)
        log.change(Debit, 0, domain_id=log.find(LoggedFrame, 0)[2].domain_id, **fields)

    return edit


def threshold(magnitude: int | None) -> Edit:
    return under_law_1(law_edit(0, "domains", 0, "approval_above", value=magnitude))


UNLAWFUL: dict[str, tuple[Edit, str]] = {
    "1: lift a pause": (lambda log: log.change(Restraint, CLERK, is_paused=0), "snapshot's Restraints"),
    "1: lift a revocation": (lambda log: log.change(Restraint, CLERK, is_revoked=0), "snapshot's Restraints"),
    "1: invent a check-in": (lambda log: log.change(Restraint, BUYER, attended_units=1), "snapshot's Restraints"),
    "1: drop a Restraint": (lambda log: log.remove(Restraint, IDLE), "snapshot's Restraints"),
    "1: drop a revocation": (lambda log: log.remove(Ruling, REVOCATION), "snapshot's Restraints"),
    "1: swap Restraints": (swap_restraints, "Restraints are out of order"),
    "1: restrain before the accounts": (
        lambda log: log.insert_after(RetryCount, 1, Restraint(BUYER, 1)),
        "Restraint may not stand here",
    ),
    "1: restrain in a run": (lambda log: log.insert_after(Started, 0, Restraint(BUYER, 1)), "Restraint may not stand"),
    "1: restrain in a new log": (lambda log: log.insert_after(RetryCount, 0, Restraint(BUYER, 1)), "is not empty"),
    "2: ask after a stop": (after_the_stop(Question), "Question is outside a run"),
    "2: rule after a stop": (after_the_stop(Ruling, DENIAL), "Ruling is outside a run"),
    "2: lapse after a stop": (after_the_stop(Lapse), "Lapse is outside a run"),
    "2: approve after a stop": (lambda log: log.insert_after(Clean, 1, log.find(Approval, 0)[2]), "outside a run"),
    "2: ask in an opening": (lambda log: log.insert_after(LoggedAccount, 0, log.find(Question, 0)[2]), "may not stand"),
    "3: change a signed term": (lambda log: log.change(Ruling, DENIAL, act=Act.APPROVE), "signature is bad"),
    "3: rule as a stranger": (
        lambda log: log.put(Ruling, DENIAL, log.signed(ruling(log, DENIAL), STRANGER)),
        "signature is bad",
    ),
    "3: rule with a key that the law has dropped": (
        lambda log: log.put(Ruling, -1, log.signed(ruling(log, -1))),
        "signature is bad",
    ),
    "3: sign for a key of small order": (sign_with_no_key, "signature is bad"),
    "3: add the group's order to a signature": (widen_signature, "signature is bad"),
    "3: invent an operator": (reruled(DENIAL, operator=1), "no operator 1"),
    "3: rule for another law": (reruled(DENIAL, law=bytes(32)), "another law"),
    "3: rule for another start": (reruled(DENIAL, start=bytes(32)), "another start"),
    "3: rule for another term": (reruled(PAUSE, term=2), "another term"),
    "3: rule for no account": (reruled(PAUSE, agent=9), "no account 9"),
    "3: pause everyone in a term": (reruled(PAUSE_ALL, term=1), "another term"),
    "3: revoke everyone": (reruled(REVOCATION, agent=EVERY_AGENT, term=0), "cannot be for every agent"),
    "3: deny everyone": (reruled(DENIAL, agent=EVERY_AGENT, term=0), "cannot be for every agent"),
    "3: invent an act": (reruled(DENIAL, act=7), "act 7 is unknown"),
    "3: repeat a ruling": (lambda log: log.insert_after(Ruling, PAUSE, ruling(log, PAUSE)), "Rulings share a nonce"),
    "3: answer both ways": (
        lambda log: log.insert_after(Ruling, DENIAL, log.signed(replace(ruling(log, DENIAL), act=Act.APPROVE))),
        "Rulings share a nonce",
    ),
    "4: drop an Approval": (lambda log: log.remove(Approval, 0), "lacks its Approval"),
    "4: pass the threshold": (lambda log: log.change(LoggedFrame, 0, magnitude=101), "lacks its Approval"),
    "4: lower the threshold": (threshold(99), "lacks its Approval"),
    "4: drop the threshold": (threshold(None), "needs no Approval"),
    "4: approve needlessly": (approve_needlessly, "needs no Approval"),
    "4: approve in the batch before": (part_from_its_frame, "no frame follows an Approval"),
    "4: approve another record": (
        lambda log: log.insert_after(Approval, 0, Lapse(bytes(16), BUYER, 1)),
        "no frame follows an Approval",
    ),
    "4: approve another engagement": (lambda log: log.change(Approval, 0, engagement=1), "another engagement"),
    "4: swap the request": (lambda log: log.change(LoggedFrame, 1, digest=bytes(32)), "another request"),
    "4: take another agent's approval": (lambda log: reapprove(log, 0, agent=CLERK), "another request"),
    "4: pass off a denial": (lambda log: reapprove(log, 0, act=Act.DENY), "does not approve"),
    "4: approve for another start": (lambda log: reapprove(log, 0, start=bytes(32)), "another start"),
    "4: approve for another law": (lambda log: reapprove(log, 0, law=bytes(32)), "another law"),
    "4: approve for another term": (lambda log: reapprove(log, 0, term=2), "another term"),
    "4: approve as a stranger": (
        lambda log: log.change(Approval, 0, signed=log.signed(ruling(log, APPROVAL), STRANGER).encode()),
        "signature is bad",
    ),
    "4: approve too late": (expires_in(-1), "not current"),
    "4: approve too early": (expires_in(CURRENT_MICROSECONDS + 1), "not current"),
    "4: use an approval twice": (use_twice, "Approvals share a nonce"),
    "5: serve a revoked account": (revoke_early, "is revoked"),
    "a Lapse of no cause": (lambda log: log.change(Lapse, 0, cause=4), "cause 4 is unknown"),
    "a flag of 2": (lambda log: log.change(Restraint, CLERK, is_paused=2), "neither 0 nor 1"),
    "a turn past its question": (lambda log: log.change(Question, 0, turn_bytes=999), "overruns"),
    "a turn that ends within a letter": (
        lambda log: log.change(Question, 0, turn_bytes=1, tail="é".encode()),
        "turn is not UTF-8",
    ),
    "a summary that is not text": (lambda log: log.change(Question, 0, turn_bytes=0, tail=b"\xff"), "not UTF-8"),
    "a question that is too long": (lambda log: log.change(Question, 0, tail=b"x" * 1153), "wrong size"),
    "operators who share a key": (add_operator(None), "two operators share a key"),
    "an operator with half a key": (add_operator("00" * 16), "no operator's key"),
}

#: What lies just inside a rule.
LAWFUL: dict[str, Edit] = {
    "nothing": lambda log: None,
    "another operator": add_operator(bytes(STRANGER.verify_key).hex()),
    "an approval in its last microsecond": expires_in(0),
    "an approval in its first microsecond": expires_in(CURRENT_MICROSECONDS),
    "an Approval with no Ruling": lambda log: log.remove(Ruling, APPROVAL),
    "a Ruling with no Question": lambda log: log.remove(Question, 0),
    "a Ruling that is not current": reruled(PAUSE, expires=0),
    "a pause that names a request": reruled(PAUSE, request=b"x" * 32),
    "a nonce of the start before": lambda log: reruled(REVOCATION + 1, nonce=ruling(log, PAUSE).nonce)(log),
    "a question of any claim": lambda log: log.change(Question, 0, agent=9, denial=1),
    "a frame of an agent that is paused": lambda log: log.insert_after(
        Started, 0, log.signed(replace(ruling(log, PAUSE), agent=BUYER, nonce=bytes(16)))
    ),
    "a forfeit that needed an approval": forfeit_in_pay(magnitude=101),
    "a forfeit of a revoked account": forfeit_in_pay(agent=CLERK),
    "an approval used again after a Started with the same nonce": use_again_after_a_start,
    "the longest question": lambda log: log.change(Question, 0, tail=b"x" * 1152),
}

#: Edits of the last segment, to be verified without those before it, and the fault if they make one.
ON_TRUST: dict[str, tuple[Edit, str | None]] = {
    "another check-in": (lambda log: log.change(Restraint, -1, attended_units=1), None),
    "another term": (lambda log: log.change(Restraint, -1, term=2), "not in the law's term"),
    "no account": (lambda log: log.change(Restraint, -1, agent=9), "no account 9"),
    "a revocation": (lambda log: log.change(Restraint, -3, is_revoked=1), "is revoked"),
}


def kinds(home: Path, kind: type[Record], form: Format = FRAME_LOG) -> list[Any]:
    log = Forgery(home, form)
    return [log.batch(spot)[spot.record] for spot in log.spots(kind)]


def test_a_log_with_every_kind_of_ruling_and_lapse_is_valid(overseen: Overseen) -> None:
    verdict = agreed_verdict(overseen.last)
    assert [verdict["counts"][name] for name in ("segments", "forfeits", "approvals")] == [4, 1, 4]
    assert {record.act for record in kinds(overseen.last, Ruling)} == set(Act)
    assert {record.cause for record in kinds(overseen.last, Lapse)} == {1, 2, 3}
    assert kinds(overseen.first, Revoked, LEDGER) == [Revoked(CLERK)]


def test_the_restraints_are_those_of_pawl_status(overseen: Overseen) -> None:
    wanted = {
        overseen.first: {"buyer": (0, 0, 302), "clerk": (1, 1, 0), "gone": (1, 0, 0), "idle": (1, 0, 0)},
        # The check-in of `buyer` leaves out its forfeit. `gone` had left the law when every agent was resumed.
        overseen.last: {"buyer": (0, 0, 302), "clerk": (0, 0, 0), "gone": (1, 0, 0), "idle": (0, 0, 0)},
    }
    for home, restraints in wanted.items():
        verdict = agreed_verdict(home)
        flags = ("is_paused", "is_revoked", "attended_units")
        assert {name: tuple(it[flag] for flag in flags) for name, it in verdict["restraints"].items()} == restraints
        for agent in json.loads(Deployment(home).pawl("status", "--json"))["agents"]:
            account = verdict["accounts"].get(agent["agent"], {"units": 0, "forfeited_units": 0})
            is_paused, is_revoked, attended = restraints[agent["agent"]]
            unattended = account["units"] - account["forfeited_units"] - attended
            assert (agent["paused"], agent["revoked"], agent["unattended_units"]) == (is_paused, is_revoked, unattended)


@pytest.mark.parametrize("archived", [1, 2, 3])
def test_archiving_leaves_the_same_restraints(overseen: Overseen, tmp_path: Path, archived: int) -> None:
    home = shutil.copytree(overseen.last, tmp_path / "home")
    for segment in sorted(home.glob("frames/*.log"))[:archived]:
        segment.unlink()
    assert agreed_verdict(home)["restraints"] == agreed_verdict(overseen.last)["restraints"]


def test_a_segment_that_begins_within_a_run_holds_rulings_of_a_start_before_it(
    rolled_over: Path, tmp_path: Path
) -> None:
    log = Forgery(rolled_over)
    assert (len(list(log.spots(Started))), next(log.spots(Approval)).segment) == (1, 1)
    reruled(-1, start=bytes(32))(log)
    reapprove(log, 0, start=bytes(32))
    assert "another start" in agreed_verdict(log.write(tmp_path))["problem"]
    (tmp_path / "0000000001.log").unlink()
    assert agreed_verdict(tmp_path)["counts"]["approvals"] == 1


def test_a_nonce_counts_in_later_segments_until_its_own_is_archived(rolled_over: Path, tmp_path: Path) -> None:
    log = Forgery(rolled_over)
    log.insert_after(Ruling, -1, ruling(log, 0))
    assert agreed_verdict(log.write(tmp_path))["problem"] == "two Rulings share a nonce"
    (tmp_path / "0000000001.log").unlink()
    assert agreed_verdict(tmp_path)["valid"]


@pytest.mark.parametrize(
    ("lost", "bytes_kept", "is_paused"), [("ledger", 0, True), ("frames", 0, False), ("frames", -300, True)]
)
def test_a_repair_keeps_a_revocation_and_a_pause_that_it_can_read(
    overseen: Overseen, root: Path, lost: str, bytes_kept: int, is_paused: bool
) -> None:
    pawl = Deployment(root / f"overseen-{lost}{bytes_kept}")
    shutil.copytree(overseen.first, pawl.home, dirs_exist_ok=True)
    (pawl.home / "run").mkdir(mode=0o700)
    for segment in (pawl.home / lost).iterdir():
        segment.write_bytes(segment.read_bytes()[:bytes_kept] + b"damage" + segment.read_bytes()[-200:])
    pawl.pawl("repair")
    clerk = agreed_verdict(pawl.home)["restraints"]["clerk"]
    assert (clerk["is_revoked"], clerk["is_paused"]) == (True, is_paused)
    with pawl.running():
        pawl.pawl("resume")
        assert not pawl.act("clerk", spend("pay", 1))
        assert pawl.answer("buyer", spend("pay", 101), "--yes")
    assert agreed_verdict(pawl.home)["restraints"]["clerk"]["is_revoked"]


@pytest.mark.parametrize("name", UNLAWFUL)
def test_a_forgery_is_refused_for_its_fault(overseen: Overseen, tmp_path: Path, name: str) -> None:
    (edit, problem), log = UNLAWFUL[name], Forgery(overseen.last)
    edit(log)
    assert re.search(problem, agreed_verdict(log.write(tmp_path))["problem"])


@pytest.mark.parametrize("name", LAWFUL)
def test_what_no_rule_forbids_is_valid(overseen: Overseen, tmp_path: Path, name: str) -> None:
    log = Forgery(overseen.last)
    LAWFUL[name](log)
    assert agreed_verdict(log.write(tmp_path)).get("problem") is None


@pytest.mark.parametrize("name", ON_TRUST)
def test_restraints_taken_on_trust_must_fit_the_law(overseen: Overseen, tmp_path: Path, name: str) -> None:
    (edit, problem), log = ON_TRUST[name], Forgery(overseen.last)
    assert [log.find(Restraint, nth)[2].agent for nth in (-3, -2, -1)] == [CLERK, GONE, IDLE]
    edit(log)
    for segment in sorted(log.write(tmp_path).iterdir())[:-1]:
        segment.unlink()
    verdict = agreed_verdict(tmp_path)
    assert problem in verdict["problem"] if problem else verdict["valid"]


def test_a_ledger_cannot_revoke_an_account_that_it_lacks(overseen: Overseen, tmp_path: Path) -> None:
    shutil.copytree(overseen.first / "frames", tmp_path / "frames")
    ledger = Forgery(overseen.first, LEDGER)
    ledger.change(Revoked, 0, agent=IDLE + 1)
    ledger.write(tmp_path / "ledger")
    assert agreed_verdict(tmp_path)["problem"] == "agent 4 has no account"


@pytest.mark.parametrize(
    ("form", "archived"), [(FRAME_LOG, 0), (FRAME_LOG, 3), (LEDGER, 0)], ids=["log", "archived", "ledger"]
)
def test_the_verifiers_agree_on_every_small_edit(
    overseen: Overseen, tmp_path: Path, form: Format, archived: int
) -> None:
    home = overseen.first if form == LEDGER else overseen.last
    original = Forgery(home, form)
    edits = small_edits(original, (Question, Ruling, Lapse, Approval, Restraint, Revoked))
    require_agreement(home, original, edits, archived, tmp_path)
