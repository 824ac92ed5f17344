"""The verdict on a log, as JSON."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from .accounts import Account
from .errors import Invalid
from .ledger import compare_with_ledger
from .log import verify_log


def verdict(frames: Path, ledger: Path | None = None, *, is_archived: bool = False) -> dict[str, Any]:
    try:
        log = verify_log(frames)
        if ledger is not None:
            compare_with_ledger(log, ledger)
    except Invalid as invalid:
        return {"ok": False, "valid": False, "problem": str(invalid), "at": invalid.place}
    return {
        "ok": ledger is not None and (is_archived or log.first_segment == 1) and not log.counts.mismatches,
        "valid": True,
        "end_vouched": ledger is not None,
        "deployment": log.law.deployment.hex(),
        "law_serial": log.law.serial,
        "first_segment": log.first_segment,
        "last_record": log.last_record,
        "engagement": log.engagement,
        "ends_clean": log.ends_clean,
        "counts": asdict(log.counts),
        "accounts": {log.law.accounts[agent].name: _describe(log.accounts[agent]) for agent in sorted(log.accounts)},
        "restraints": {
            log.law.accounts[agent].name: {
                "is_paused": bool(restraint.is_paused),
                "is_revoked": bool(restraint.is_revoked),
                "attended_units": restraint.attended_units,
            }
            for agent, restraint in sorted(log.oversight.restraints.items())
        },
    }


def _describe(account: Account) -> dict[str, Any]:
    uses = {f"{domain_id:#018x}": asdict(account.uses[domain_id]) for domain_id in sorted(account.uses)}
    return asdict(account) | {"uses": uses}
