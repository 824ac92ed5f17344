"""Both verifiers on logs changed by someone who holds no key."""

import itertools
import os
import random
import shutil
from pathlib import Path

import pytest
from nacl.signing import SigningKey

from pawl_verify.journal import MARKER, SEGMENT_HEADER

from .agreement import agreed_verdict
from .conftest import Homes
from .forgery import Forgery

#: Each case starts a process, so the bytes are sampled unless this is set.
IS_EXHAUSTIVE = "PAWL_EVERY_BYTE" in os.environ
SAMPLE = 300


@pytest.fixture
def home(homes: Homes, tmp_path: Path) -> Path:
    return Path(shutil.copytree(homes.last, tmp_path / "home"))


def segments(home: Path) -> list[Path]:
    return sorted(home.glob("frames/*.log"))


def some_bytes(files: list[Path]) -> list[tuple[Path, int]]:
    """A seeded sample, with the whole of the first file's header."""
    every = [(file, offset) for file in files for offset in range(file.stat().st_size)]
    return every if IS_EXHAUSTIVE else every[: SEGMENT_HEADER.size] + random.Random(1).sample(every, SAMPLE)


def split_batches(segment: Path) -> tuple[bytes, list[bytes]]:
    header, *batches = segment.read_bytes().split(MARKER)
    return header, [MARKER + batch for batch in batches]


@pytest.mark.parametrize("files", ["frames/*.log", "ledger/*.ledger"])
def test_a_flipped_bit_is_refused(home: Path, files: str) -> None:
    for file, offset in some_bytes(sorted(home.glob(files))):
        original = file.read_bytes()
        file.write_bytes(original[:offset] + bytes([original[offset] ^ 1 << offset % 8]) + original[offset + 1 :])
        assert not agreed_verdict(home)["valid"], (file.name, offset)
        file.write_bytes(original)


def test_a_cut_is_refused_unless_it_takes_whole_batches_off_the_end(home: Path) -> None:
    cuts = some_bytes(segments(home))
    valid_cuts = set()
    for segment in segments(home):
        header, batches = split_batches(segment)
        ends = [(segment, end) for end in itertools.accumulate(map(len, [header, *batches[:-1]]))]
        cuts += ends
        valid_cuts = set(ends[1:])
    for segment, size in cuts:
        original = segment.read_bytes()
        os.truncate(segment, size)
        assert agreed_verdict(home / "frames")["valid"] == ((segment, size) in valid_cuts), (segment.name, size)
        segment.write_bytes(original)


def test_the_ledger_shows_that_a_frame_was_cut_off(home: Path) -> None:
    last, frames = segments(home)[-1], agreed_verdict(home)["counts"]["frames"]
    header, batches = split_batches(last)
    refusals = 0
    for kept in range(1, len(batches)):
        last.write_bytes(header + b"".join(batches[:kept]))
        lacks_frame = agreed_verdict(home / "frames")["counts"]["frames"] < frames
        assert agreed_verdict(home)["valid"] != lacks_frame
        refusals += lacks_frame
    assert refusals >= 2


def test_removed_repeated_and_swapped_batches_are_refused(home: Path) -> None:
    for segment in segments(home):
        header, batches = split_batches(segment)
        for at in range(len(batches) - 1):
            before, (this, following), after = batches[:at], batches[at : at + 2], batches[at + 2 :]
            for middle in ([following], [this, this, following], [following, this]):
                segment.write_bytes(b"".join([header, *before, *middle, *after]))
                assert not agreed_verdict(home / "frames")["valid"], (segment.name, at)
        segment.write_bytes(b"".join([header, *batches]))


def test_only_a_run_of_segments_under_their_own_numbers_is_valid(homes: Homes, tmp_path: Path) -> None:
    originals = segments(homes.last)
    # For each number, the segment that is given it, or 0 for none.
    for case, layout in enumerate(itertools.product(range(len(originals) + 1), repeat=len(originals))):
        present = [(number, source) for number, source in enumerate(layout, start=1) if source]
        if not present or len({source for _, source in present}) < len(present):
            continue
        folder = tmp_path / str(case)
        folder.mkdir()
        for number, source in present:
            shutil.copy(originals[source - 1], folder / f"{number:010}.log")
        # No byte of a segment holds its number, so a run that lacks segment 1 can be renumbered as a whole.
        (first_number, first_source) = present[0]
        is_run = present == [(first_number + step, first_source + step) for step in range(len(present))]
        assert agreed_verdict(folder)["valid"] == (is_run and (first_number == 1) == (first_source == 1)), layout


@pytest.mark.parametrize(
    ("position", "tail", "is_valid"), [(-1, bytes(99), True), (-1, b"\0x", False), (0, b"\0", False)]
)
def test_only_zeros_may_follow_and_only_the_last_segment(
    home: Path, position: int, tail: bytes, is_valid: bool
) -> None:
    segment = segments(home)[position]
    segment.write_bytes(segment.read_bytes() + tail)
    assert agreed_verdict(home)["valid"] == is_valid


def test_a_log_signed_with_another_key_is_refused(homes: Homes, tmp_path: Path) -> None:
    forgery = Forgery(homes.last)
    forgery.key = SigningKey(bytes(32))
    assert agreed_verdict(forgery.write(tmp_path))["problem"] == "the Checkpoint's signature is bad"
