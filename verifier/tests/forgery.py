"""Rewrites a log as someone who holds the real key could: every hash and signature comes out right."""

import base64
import copy
import json
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from blake3 import blake3
from nacl.signing import SigningKey

from pawl_verify import journal
from pawl_verify.journal import BATCH_HEADER, FRAME_LOG, MARKER, RECORD_HEADER, SEGMENT_HEADER, VERSION, Format
from pawl_verify.log import checkpoint_message
from pawl_verify.oversight import ruling_message
from pawl_verify.records import (
    Checkpoint,
    Clean,
    DomainUse,
    Gap,
    Lapse,
    LedgerAccount,
    LedgerRebuilt,
    LoggedAccount,
    LoggedLaw,
    LoggedOutcome,
    Mismatch,
    Opening,
    Question,
    RecentDebit,
    Record,
    Restraint,
    Retry,
    RetryCount,
    Revoked,
    Ruling,
    SetAside,
    Started,
    decode,
)

R = TypeVar("R", bound=Record)
Kinds = type[Record] | tuple[type[Record], ...]


class Batch(list[Record]):
    def __init__(self, records: Iterable[Record], time: int) -> None:
        super().__init__(records)
        self.time = time

    def with_records(self, records: Iterable[Record]) -> "Batch":
        return Batch(records, self.time)


@dataclass(frozen=True)
class Spot:
    """Where a record lies: positions in `Forgery.segments`."""

    segment: int
    batch: int
    record: int


class Forgery:
    def __init__(self, home: Path, form: Format = FRAME_LOG) -> None:
        self.form = form
        actuator_key = (home / "keys/actuator.key").read_bytes()
        self.key = SigningKey(blake3(actuator_key + b"checkpoint", derive_key_context="pawl 1 key").digest())
        self.deployment = bytes(self.key.verify_key)
        self.operator_key = SigningKey(base64.b64decode((home / "operator.key").read_text().split()[-1]))
        self.segments: list[list[Batch]] = []
        folder = home / ("frames" if form == FRAME_LOG else "ledger")
        for batch in journal.read_chain(journal.list_segments(folder, form), form):
            if batch.is_opening:
                self.segments.append([])
            self.segments[-1].append(Batch(map(decode, batch.records), batch.time))

    def spots(self, kind: Kinds = Record) -> Iterator[Spot]:
        for segment, batches in enumerate(self.segments):
            for batch, records in enumerate(batches):
                yield from (Spot(segment, batch, at) for at, record in enumerate(records) if isinstance(record, kind))

    def batch(self, spot: Spot) -> Batch:
        return self.segments[spot.segment][spot.batch]

    def find(self, kind: type[R], nth: int) -> tuple[Batch, int, R]:
        """The nth record of a kind, with its batch and its place there."""
        spot = list(self.spots(kind))[nth]
        record = self.batch(spot)[spot.record]
        assert isinstance(record, kind)
        return self.batch(spot), spot.record, record

    def change(self, kind: type[Record], nth: int, **fields: int | bytes) -> None:
        batch, at, record = self.find(kind, nth)
        batch[at] = replace(record, **fields)

    def keep_segments(self, count: int) -> None:
        del self.segments[count:]

    def put(self, kind: type[Record], nth: int, record: Record) -> None:
        batch, at, _ = self.find(kind, nth)
        batch[at] = record

    def signed(self, ruling: Ruling, key: SigningKey | None = None) -> Ruling:
        """The ruling as that key signs it, or else the home's."""
        return replace(ruling, signature=(key or self.operator_key).sign(ruling_message(ruling)).signature)

    def remove(self, kind: type[Record], nth: int) -> None:
        batch, at, _ = self.find(kind, nth)
        del batch[at]

    def insert_after(self, kind: type[Record], nth: int, *records: Record) -> None:
        batch, at, _ = self.find(kind, nth)
        batch[at + 1 : at + 1] = records

    def change_law(self, nth: int, edit: Callable[[Any], object]) -> None:
        law = json.loads(self.find(LoggedLaw, nth)[2].tail.partition(b"\n")[2])
        edit(law)
        body = json.dumps(law).encode()
        self.change(LoggedLaw, nth, tail=f"pawl-law 1 {blake3(body).hexdigest()}\n".encode() + body)

    def write(self, folder: Path) -> Path:
        folder.mkdir(exist_ok=True)
        sequence, records_before, previous = 0, 0, bytes(32)
        for number, batches in enumerate(self.segments, start=1):
            data = SEGMENT_HEADER.pack(self.form.magic, VERSION, self.deployment)
            for batch in batches:
                time = batch.time
                signed = Checkpoint(self.key.sign(checkpoint_message(sequence, time, previous)).signature)
                body = b"".join(_enveloped(signed if isinstance(record, Checkpoint) else record) for record in batch)
                hashed = BATCH_HEADER.pack(MARKER, len(body), sequence, sequence, records_before, time, previous) + body
                previous = blake3(hashed, key=self.deployment).digest()
                sequence, records_before = sequence + 1, records_before + len(batch)
                data += hashed + previous
            (folder / f"{number:010}.{self.form.extension}").write_bytes(data)
        return folder


def _enveloped(record: Record) -> bytes:
    body = record.encode()
    return RECORD_HEADER.pack(record.KIND, len(body)) + body


Edit = Callable[[Forgery], object]


def law_edit(nth: int, *path: str | int, value: object) -> Edit:
    def edit(law: Any) -> None:  # noqa: ANN401 (JSON)
        for step in path[:-1]:
            law = law[step]
        law[path[-1]] = value

    return lambda log: log.change_law(nth, edit)


#: One record of every kind that needs no operator's key, to put where it may not belong.
STRANGERS: list[Record] = [
    Opening(0, 1),
    DomainUse(0xFFFFFFFF00000001, 0, 1, 1),
    Started(bytes(32)),
    Clean(),
    LedgerAccount(3, 1, 1, 5, 5, 0, 0),
    RecentDebit(1, 0xFFFFFFFF00000001, 1, bytes(32), 1, 0),
    LoggedAccount(2, 1, 1, 0, 0, 0),
    LoggedOutcome(1, bytes(32), 1, 2),
    Checkpoint(bytes(64)),
    SetAside(1, bytes(32)),
    Mismatch(bytes(32), 1, bytes(56), b"why"),
    Retry(1, bytes(32), bytes(32), bytes(16), 0, 0, 0, 0),
    RetryCount(0),
    Gap(0, 0, bytes(32)),
    LedgerRebuilt(),
    Revoked(1),
    Question(bytes(16), 0xFFFFFFFF00000001, 1, bytes(32), 1, 0, 0, 0, b"frame"),
    Lapse(bytes(16), 1, 1),
    Restraint(2, 1),
]


def small_edits(original: Forgery, kinds: Kinds = Record) -> Iterator[tuple[str, Forgery]]:
    """Each record of those kinds removed, repeated, moved on and with each number off by one, then strangers."""
    last_of_kind = {(type(original.batch(spot)[spot.record]), spot.batch == 0): spot for spot in original.spots()}
    for spot in original.spots(kinds):
        batch = original.batch(spot)
        record, following = batch[spot.record], batch[spot.record + 1 : spot.record + 2]
        edits = {"removed": following, "repeated": [record, record, *following], "moved on": [*following, record]}
        for field in fields(record):
            value = getattr(record, field.name)
            for near in (value - 1, value + 1) if isinstance(value, int) else ():
                changed = replace(record, **{field.name: near})
                with suppress(struct.error):  # It does not fit the field.
                    changed.encode()
                    edits[f"{field.name} = {near}"] = [changed, *following]
        if spot in last_of_kind.values():
            edits |= {f"then {type(other).__name__}": [record, other, *following] for other in STRANGERS}
        for name, records in edits.items():
            edited = copy.copy(original)
            edited.segments = [[batch.with_records(batch) for batch in segment] for segment in original.segments]
            edited.batch(spot)[spot.record : spot.record + 2] = records
            yield f"{type(record).__name__} at {spot}: {name}", edited
