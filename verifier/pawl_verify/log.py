"""Replays a frame log: "A valid log" in specs/disk.md."""

import struct
from dataclasses import dataclass
from pathlib import Path

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from .accounts import apply_new_law, debit
from .errors import Invalid, at, require
from .journal import FRAME_LOG, Batch, list_segments, read_chain
from .law import check_may_follow
from .oversight import Oversight
from .records import (
    Approval,
    Checkpoint,
    Clean,
    Debit,
    Lapse,
    LedgerRebuilt,
    LoggedFrame,
    LoggedOutcome,
    Mismatch,
    Question,
    Record,
    Retry,
    Ruling,
    SetAside,
    Started,
    decode,
)
from .snapshot import read_snapshot

IN_FLIGHT_MAX = 8192
ONLY_IN_A_RUN = (LoggedFrame, LoggedOutcome, Retry, Mismatch, Clean, Question, Ruling, Lapse, Approval)
ENDS_A_RUN = (Clean, Mismatch, SetAside, Debit, LedgerRebuilt)


@dataclass
class Counts:
    """What the segments present hold."""

    segments: int = 1
    batches: int = 0
    records: int = 0
    frames: int = 0
    forfeits: int = 0
    outcomes: int = 0
    checkpoints: int = 0
    mismatches: int = 0
    rulings: int = 0
    approvals: int = 0
    #: Records after the last Checkpoint.
    unsigned_records: int = 0


def checkpoint_message(sequence: int, time: int, previous: bytes) -> bytes:
    return b"pawl 1 checkpoint" + struct.pack("<QQ", sequence, time) + previous


def verify_log(folder: Path) -> "Replay":
    replay: Replay | None = None
    for batch in read_chain(list_segments(folder, FRAME_LOG), FRAME_LOG):
        with at(segment=batch.segment, batch=batch.sequence):
            if replay is None:
                replay = Replay(batch)
            else:
                replay.take(batch)
    assert replay is not None, "a chain has at least one batch"
    return replay


class Replay:
    """The state after the batches taken so far."""

    def __init__(self, opening: Batch) -> None:
        snapshot = read_snapshot(opening)
        if opening.segment == 1 and not snapshot.has_gap:
            held = (snapshot.accounts, snapshot.restraints, snapshot.engagement, snapshot.retries)
            require(not any(held), "a new log is not empty")
        self.law = snapshot.law
        self.accounts = snapshot.accounts
        self.oversight = Oversight(snapshot.restraints)
        self.engagement = snapshot.engagement
        self.ends_clean = opening.segment == 1
        self.first_segment = opening.segment
        self.counts = Counts()
        self._is_running = opening.segment > 1
        self._retries = snapshot.retries
        self._last_archived = snapshot.engagement
        self._awaiting_outcome: set[int] = set()
        self._archived_with_outcome: set[int] = set()
        self._count(opening)

    def take(self, batch: Batch) -> None:
        require(not (batch.is_opening and self.counts.unsigned_records), "the segment before ends with no Checkpoint")
        self._count(batch)
        if batch.is_opening:
            self._take_opening(batch)
            return
        approval = None
        for raw in batch.records:
            with at(record=raw.number):
                record = decode(raw)
                require(approval is None or isinstance(record, LoggedFrame), "no frame follows an Approval")
                self._take_record(record, batch, approval)
                approval = record if isinstance(record, Approval) else None
        require(approval is None, "no frame follows an Approval in its batch")

    def _count(self, batch: Batch) -> None:
        self.last_record = batch.records_before + len(batch.records)
        self.counts.batches += 1
        self.counts.records += len(batch.records)
        self.counts.unsigned_records += len(batch.records)

    def _take_opening(self, batch: Batch) -> None:
        snapshot = read_snapshot(batch)
        check_may_follow(self.law, snapshot.law)
        self._is_running &= snapshot.law.file == self.law.file
        self.law = snapshot.law
        apply_new_law(self.accounts, self.law)
        require(snapshot.accounts == self.accounts, "the snapshot's accounts are not those so far")
        self.oversight.apply_new_law(self.law)
        require(snapshot.restraints == self.oversight.restraints, "the snapshot's Restraints are not those so far")
        require(snapshot.engagement == self.engagement, "the snapshot's engagement number is not the last")
        require(snapshot.retries == self._retries, "the snapshot's RetryCount is not that so far")
        self.counts.segments += 1
        self.ends_clean = False

    def _take_record(self, record: Record, batch: Batch, approval: Approval | None) -> None:
        require(
            self._is_running or not isinstance(record, ONLY_IN_A_RUN), f"a {type(record).__name__} is outside a run"
        )
        self._is_running &= not isinstance(record, ENDS_A_RUN)
        match record:
            case Checkpoint(signature):
                self._take_checkpoint(signature, batch)
                return
            case LoggedFrame():
                self._engage(record.engagement)
                account = debit(self.accounts, self.law, record.agent, record.domain_id, record.magnitude)
                require(record.term == account.term, "the frame's term is not its account's")
                self.oversight.take_frame(record, approval, self.law, batch.time)
                self._awaiting_outcome.add(record.engagement)
                require(len(self._awaiting_outcome) <= IN_FLIGHT_MAX, "too many frames await an outcome")
                self.counts.frames += 1
            case Debit() if record.KIND == Debit.KIND:
                require(not self.ends_clean, "a forfeit follows an orderly stop")
                self._engage(record.engagement)
                account = debit(self.accounts, self.law, record.agent, record.domain_id, record.magnitude)
                account.forfeited_units += record.magnitude
                self.counts.forfeits += 1
            case LoggedOutcome():
                self._take_outcome(record.engagement)
            case Retry():
                self._retries += 1
            case Mismatch():
                self.counts.mismatches += 1
            case Ruling():
                self.oversight.take_ruling(record, self.law, self.accounts)
                self.counts.rulings += 1
            case Approval():
                self.counts.approvals += 1
            case Started(nonce):
                self.oversight.start(nonce)
                self._is_running, self._last_archived = True, 0
                self._awaiting_outcome.clear()
            case Clean() | SetAside() | LedgerRebuilt() | Question() | Lapse():
                pass
            case _:
                raise Invalid(f"a {type(record).__name__} may not stand here")
        self.ends_clean = isinstance(record, Clean)

    def _engage(self, engagement: int) -> None:
        require(engagement == self.engagement + 1, f"engagement {engagement} follows {self.engagement}")
        self.engagement = engagement

    def _take_outcome(self, engagement: int) -> None:
        if 1 <= engagement <= self._last_archived:
            require(engagement not in self._archived_with_outcome, f"frame {engagement} already has an outcome")
            self._archived_with_outcome.add(engagement)
        else:
            require(engagement in self._awaiting_outcome, f"no frame {engagement} awaits an outcome")
            self._awaiting_outcome.remove(engagement)
        self.counts.outcomes += 1

    def _take_checkpoint(self, signature: bytes, batch: Batch) -> None:
        require(len(batch.records) == 1, "a Checkpoint shares its batch")
        try:
            VerifyKey(batch.deployment).verify(
                checkpoint_message(batch.sequence, batch.time, batch.previous), signature
            )
        except BadSignatureError:
            raise Invalid("the Checkpoint's signature is bad") from None
        self.counts.checkpoints += 1
        self.counts.unsigned_records = 0
