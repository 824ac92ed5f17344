"""The command: `python -m pawl_verify FRAMES [--ledger LEDGER] [--archived]`."""

import argparse
import json
import sys
from pathlib import Path

from .verdict import verdict


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="pawl_verify",
        description="Verify a Pawl frame log and print the verdict as JSON.",
        epilog="Exits with 1 if the log is not valid, and 2 if it cannot be read. "
        "A valid log gives 3 if it shows a mismatch, lacks its oldest segments or has no --ledger, and otherwise 0.",
    )
    parser.add_argument("frames", type=Path, help="the folder of the log's segments")
    parser.add_argument("--ledger", type=Path, help="the ledger's folder, to show that the log's end was not cut")
    parser.add_argument("--archived", action="store_true", help="accept a log whose oldest segments were archived")
    arguments = parser.parse_args()
    try:
        result = verdict(arguments.frames, arguments.ledger, is_archived=arguments.archived)
    except OSError as error:
        parser.error(str(error))
    print(json.dumps(result, indent=2))
    if not result["valid"]:
        return 1
    if not result["end_vouched"]:
        print("Nothing vouches for the end of the log: add --ledger with the ledger's folder.", file=sys.stderr)
    if result["first_segment"] > 1 and not arguments.archived:
        print("The oldest segments are absent: put them back, or accept that with --archived.", file=sys.stderr)
    if result["counts"]["mismatches"]:
        print("The log shows a mismatch: a stage was faulty or subverted.", file=sys.stderr)
    return 0 if result["ok"] else 3


if __name__ == "__main__":
    sys.exit(main())
