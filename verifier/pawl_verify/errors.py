"""How a journal fails to be valid."""

from collections.abc import Iterator
from contextlib import contextmanager


class Invalid(Exception):
    """A rule is broken. `place` names the segment, batch and record, as far as they are known."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.place: dict[str, int | str] = {}


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Invalid(problem)


@contextmanager
def at(**place: int | str) -> Iterator[None]:
    """Adds `place` to any failure inside the block."""
    try:
        yield
    except Invalid as invalid:
        invalid.place = place | invalid.place
        raise
