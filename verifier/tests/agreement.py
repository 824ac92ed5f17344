"""Runs both verifiers on one log."""

from pathlib import Path
from typing import Any

from pawl_verify.verdict import verdict

from .deployment import pawl_verify

COUNTS = {
    "segments": "segments",
    "frames": "frames",
    "forfeits": "forfeits",
    "checkpoints": "signatures",
    "mismatches": "mismatches",
    "unsigned_records": "unsigned_records",
}


def agreed_verdict(folder: Path) -> dict[str, Any]:
    """The second verifier's verdict on a home or a folder of segments, which must be that of `pawl verify` too."""
    is_home = (folder / "frames").exists()
    ours = verdict(folder / "frames", folder / "ledger") if is_home else verdict(folder)
    theirs = pawl_verify(folder)
    assert ours["ok"] == theirs["ok"], f"the second verifier: {ours.get('problem')}; pawl verify: {theirs.get('error')}"
    if ours["ok"]:
        assert {name: ours["counts"][name] for name in COUNTS} == {name: theirs[key] for name, key in COUNTS.items()}
        assert (ours["deployment"], ours["ends_clean"]) == (theirs["deployment"], theirs["clean"])
        assert ours["last_record"] == theirs["records"]
    return ours
