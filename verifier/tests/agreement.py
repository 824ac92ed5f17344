"""Runs both verifiers on one log."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pawl_verify.journal import LEDGER
from pawl_verify.verdict import verdict

from .deployment import pawl_verify
from .forgery import Forgery

COUNTS = {
    "segments": "segments",
    "frames": "frames",
    "forfeits": "forfeits",
    "checkpoints": "signatures",
    "mismatches": "mismatches",
    "rulings": "rulings",
    "unsigned_records": "unsigned_records",
}


def agreed_verdict(folder: Path) -> dict[str, Any]:
    """The second verifier's verdict on a home or a folder of segments, which must be that of `pawl verify` too."""
    is_home = (folder / "frames").exists()
    ours = verdict(folder / "frames", folder / "ledger") if is_home else verdict(folder)
    theirs = pawl_verify(folder)
    problems = f"the second verifier: {ours.get('problem')}; pawl verify: {theirs.get('error')}"
    assert (ours["valid"], ours["ok"]) == (theirs["valid"], theirs["ok"]), problems
    if ours["valid"]:
        assert {name: ours["counts"][name] for name in COUNTS} == {name: theirs[key] for name, key in COUNTS.items()}
        assert (ours["deployment"], ours["ends_clean"]) == (theirs["deployment"], theirs["clean"])
        assert (ours["first_segment"], ours["last_record"]) == (theirs["first_segment"], theirs["records"])
    return ours


def require_agreement(
    home: Path, original: Forgery, edits: Iterable[tuple[str, Forgery]], archived: int, scratch: Path
) -> None:
    """Verifies each edit of a home's journal, less its oldest segments. Some must be valid, and some not."""
    shutil.copytree(home / "frames", scratch / "frames")
    verdicts, disagreements = set(), []
    for name, edited in edits:
        if edited.segments[archived:] == original.segments[archived:]:
            continue
        folder = edited.write(scratch / ("ledger" if original.form == LEDGER else "frames"))
        for segment in sorted(folder.iterdir())[:archived]:
            segment.unlink()
        try:
            verdicts.add(agreed_verdict(scratch if original.form == LEDGER else folder)["valid"])
        except AssertionError as disagreement:
            disagreements.append(f"{name}: {str(disagreement).splitlines()[0]}")
    assert not disagreements, "\n".join(disagreements)
    assert verdicts == {True, False}
