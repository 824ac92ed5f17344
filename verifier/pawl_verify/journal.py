"""Segments and their chain of batches: "Journals" in specs/disk.md."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from blake3 import blake3

from .errors import Invalid, at, require

VERSION = 1
MARKER = b"PWLB"
HASH_BYTES = 32
SEGMENT_HEADER = struct.Struct("<8sQ32s")
BATCH_HEADER = struct.Struct("<4sIQQQQ32s")
RECORD_HEADER = struct.Struct("<II")


@dataclass(frozen=True)
class Format:
    magic: bytes
    extension: str


FRAME_LOG = Format(b"PAWLFRAM", "log")
LEDGER = Format(b"PAWLLEDG", "ledger")


@dataclass(frozen=True)
class RawRecord:
    number: int
    kind: int
    body: bytes


@dataclass(frozen=True)
class Batch:
    segment: int
    deployment: bytes
    is_opening: bool
    sequence: int
    durable: int
    records_before: int
    time: int
    previous: bytes
    records: list[RawRecord]
    hash: bytes


def list_segments(folder: Path, form: Format) -> list[tuple[int, Path]]:
    """The segments in `folder`, oldest first."""
    name = re.compile(rf"[0-9]{{10}}\.{form.extension}")
    return sorted((int(path.stem), path) for path in folder.iterdir() if name.fullmatch(path.name))


def read_chain(segments: list[tuple[int, Path]], form: Format) -> Iterator[Batch]:
    """Yields every batch, once it is known to be whole and to follow the one before."""
    require(segments, "there is no segment")
    require(segments[0][0] >= 1, "segments are numbered from 1")
    last: Batch | None = None
    for number, path in segments:
        with at(segment=number):
            require(last is None or number == last.segment + 1, "the segment before this one is missing")
            for batch in _read_segment(number, path.read_bytes(), form, is_last=number == segments[-1][0]):
                with at(batch=batch.sequence):
                    _check_follows(last, batch)
                yield batch
                last = batch


def _check_follows(last: Batch | None, batch: Batch) -> None:
    start = (batch.sequence, batch.records_before, batch.previous)
    if last is not None:
        require(batch.deployment == last.deployment, "the segment is of another deployment")
        end = (last.sequence + 1, last.records_before + len(last.records), last.hash)
        require(start == end, "the batch does not follow the one before")
    else:
        require(
            (start == (0, 0, bytes(HASH_BYTES))) == (batch.segment == 1), "segment 1, and no other, starts the chain"
        )


def _read_segment(number: int, data: bytes, form: Format, *, is_last: bool) -> Iterator[Batch]:
    require(len(data) >= SEGMENT_HEADER.size, "the header is cut short")
    magic, version, deployment = SEGMENT_HEADER.unpack_from(data)
    require(magic == form.magic, "the magic is wrong")
    require(version == VERSION, f"version {version} is unknown")
    offset = SEGMENT_HEADER.size
    while data.startswith(MARKER, offset):
        with at(offset=offset):
            batch, offset = _read_batch(number, deployment, data, offset)
        yield batch
    with at(offset=offset):
        require(offset > SEGMENT_HEADER.size, "there is no whole opening")
        tail = data[offset:]
        require(not (tail.strip(b"\0") if is_last else tail), "bytes follow the last whole batch")


def _read_batch(segment: int, deployment: bytes, data: bytes, offset: int) -> tuple[Batch, int]:
    records_start = offset + BATCH_HEADER.size
    require(records_start <= len(data), "the batch is cut short")
    _, records_bytes, sequence, durable, records_before, time, previous = BATCH_HEADER.unpack_from(data, offset)
    records_end = records_start + records_bytes
    stored_hash = data[records_end : records_end + HASH_BYTES]
    require(stored_hash == blake3(data[offset:records_end], key=deployment).digest(), "the batch is not whole")
    batch = Batch(
        segment=segment,
        deployment=deployment,
        is_opening=offset == SEGMENT_HEADER.size,
        sequence=sequence,
        durable=durable,
        records_before=records_before,
        time=time,
        previous=previous,
        records=_split_records(data[records_start:records_end], records_before),
        hash=stored_hash,
    )
    return batch, records_end + HASH_BYTES


def _split_records(data: bytes, records_before: int) -> list[RawRecord]:
    records: list[RawRecord] = []
    offset = 0
    while offset + RECORD_HEADER.size <= len(data):
        kind, length = RECORD_HEADER.unpack_from(data, offset)
        start = offset + RECORD_HEADER.size
        offset = start + length
        records.append(RawRecord(records_before + len(records) + 1, kind, data[start:offset]))
    if offset != len(data):
        raise Invalid("the records do not fill their batch exactly")
    return records
