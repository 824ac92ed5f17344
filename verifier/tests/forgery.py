"""Rewrites a log as someone who holds the real key could: every hash and signature comes out right."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from blake3 import blake3
from nacl.signing import SigningKey

from pawl_verify import journal
from pawl_verify.journal import BATCH_HEADER, FRAME_LOG, MARKER, RECORD_HEADER, SEGMENT_HEADER, VERSION, Format
from pawl_verify.log import checkpoint_message
from pawl_verify.records import Checkpoint, LoggedLaw, Record, decode

R = TypeVar("R", bound=Record)
Batch = list[Record]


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
        self.segments: list[list[Batch]] = []
        folder = home / ("frames" if form == FRAME_LOG else "ledger")
        for batch in journal.read_chain(journal.list_segments(folder, form), form):
            if batch.is_opening:
                self.segments.append([])
            self.segments[-1].append([decode(raw) for raw in batch.records])

    def spots(self, kind: type[Record] = Record) -> Iterator[Spot]:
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
                time = 1_700_000_000_000_000 + sequence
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
