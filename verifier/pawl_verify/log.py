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
from .records import (
    Checkpoint,
    Clean,
    Debit,
    LedgerRebuilt,
    LoggedFrame,
    LoggedOutcome,
    Mismatch,
    Record,
    Retry,
    SetAside,
    Started,
    decode,
)
from .snapshot import read_snapshot

IN_FLIGHT_MAX = 8192
ONLY_IN_A_RUN = (LoggedFrame, LoggedOutcome, Retry, Mismatch, Clean)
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
            require(not (snapshot.accounts or snapshot.engagement or snapshot.retries), "a new log is not empty")
        self.law = snapshot.law
        self.accounts = snapshot.accounts
        self.engagement = snapshot.engagement
        self.ends_clean = opening.segment == 1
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
        for raw in batch.records:
            with at(record=raw.number):
                self._take_record(decode(raw), batch)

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
        require(snapshot.engagement == self.engagement, "the snapshot's engagement number is not the last")
        require(snapshot.retries == self._retries, "the snapshot's RetryCount is not that so far")
        self.counts.segments += 1
        self.ends_clean = False

    def _take_record(self, record: Record, batch: Batch) -> None:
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
            case Started():
                self._is_running, self._last_archived = True, 0
                self._awaiting_outcome.clear()
            case Clean() | SetAside() | LedgerRebuilt():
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
