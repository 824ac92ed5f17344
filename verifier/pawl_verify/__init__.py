"""A second verifier of Pawl's frame log. It implements specs/disk.md and shares no code with `pawl verify`."""
