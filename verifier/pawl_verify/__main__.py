"""The command: `python -m pawl_verify FRAMES [--ledger LEDGER]`."""

import argparse
import json
import sys
from pathlib import Path

from .verdict import verdict


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="pawl_verify",
        description="Verify a Pawl frame log and print the verdict as JSON.",
        epilog="Exits with 0 if the log is valid, 1 if it is not, and 2 if it cannot be read.",
    )
    parser.add_argument("frames", type=Path, help="the folder of the log's segments")
    parser.add_argument("--ledger", type=Path, help="the ledger's folder, to show that the log's end was not cut")
    arguments = parser.parse_args()
    try:
        result = verdict(arguments.frames, arguments.ledger)
    except OSError as error:
        parser.error(str(error))
    print(json.dumps(result, indent=2))
    return 0 if result["ok"] else 1


if __name__ == "__main__":
    sys.exit(main())
