"""The records of both journals. Each class lists its fields in the order of its `LAYOUT`."""

from dataclasses import astuple, dataclass
from enum import IntEnum
from struct import Struct
from typing import ClassVar

from .errors import Invalid, require
from .journal import RawRecord

CLAIM = "QQ32sII"


@dataclass(frozen=True)
class Record:
    KIND: ClassVar[int]
    LAYOUT: ClassVar[Struct] = Struct("")
    #: The most bytes that may follow `LAYOUT`, in a last field named `tail`.
    TAIL_MAX: ClassVar[int] = 0

    def check(self) -> None:
        """Fails if a field holds what it may not."""

    def encode(self) -> bytes:
        values = astuple(self)
        return self.LAYOUT.pack(*values[:-1]) + bytes(values[-1]) if self.TAIL_MAX else self.LAYOUT.pack(*values)


@dataclass(frozen=True)
class Opening(Record):
    KIND, LAYOUT = 100, Struct("<QQ")
    engagement: int
    law_serial: int


@dataclass(frozen=True)
class DomainUse(Record):
    KIND, LAYOUT = 101, Struct("<QQII")
    domain_id: int
    units: int
    agent: int
    first_law: int


@dataclass(frozen=True)
class Started(Record):
    KIND, LAYOUT = 102, Struct("<32s")
    nonce: bytes


@dataclass(frozen=True)
class Clean(Record):
    KIND = 103


@dataclass(frozen=True)
class Debit(Record):
    KIND, LAYOUT = 104, Struct("<Q" + CLAIM)
    engagement: int
    domain_id: int
    magnitude: int
    digest: bytes
    agent: int
    denial: int

    def check(self) -> None:
        require(self.denial == 0, "a debit's claim was denied")


@dataclass(frozen=True)
class LedgerAccount(Record):
    KIND, LAYOUT = 110, Struct("<QIIQQQQ")
    agent: int
    term: int
    reopened: int
    units_limit: int
    actions_limit: int
    units: int
    actions: int


@dataclass(frozen=True)
class RecentDebit(Debit):
    KIND = 111


@dataclass(frozen=True)
class Revoked(Record):
    KIND, LAYOUT = 112, Struct("<Q")
    agent: int


@dataclass(frozen=True)
class LoggedLaw(Record):
    KIND, TAIL_MAX = 120, 256 << 20
    tail: bytes


@dataclass(frozen=True)
class LoggedAccount(Record):
    KIND, LAYOUT = 121, Struct("<QIIQQQ")
    agent: int
    term: int
    reopened: int
    units: int
    actions: int
    forfeited_units: int


@dataclass(frozen=True)
class LoggedFrame(Record):
    KIND, LAYOUT, TAIL_MAX = 122, Struct("<QQQ16s32sIIII"), 66_688
    engagement: int
    domain_id: int
    magnitude: int
    actuation_token: bytes
    digest: bytes
    agent: int
    term: int
    summary_bytes: int
    turn_bytes: int
    tail: bytes

    def check(self) -> None:
        turn_end = self.summary_bytes + self.turn_bytes
        require(turn_end <= len(self.tail), "the summary and the turn overrun the record")
        _require_utf8(self.tail[: self.summary_bytes], "summary")
        _require_utf8(self.tail[self.summary_bytes : turn_end], "turn")


@dataclass(frozen=True)
class LoggedOutcome(Record):
    KIND, LAYOUT = 123, Struct("<Q32sII")
    engagement: int
    digest: bytes
    status: int
    result_bytes: int

    def check(self) -> None:
        require(1 <= self.status <= 4, f"status {self.status} is unknown")


@dataclass(frozen=True)
class Checkpoint(Record):
    KIND, LAYOUT = 124, Struct("<64s")
    signature: bytes


@dataclass(frozen=True)
class SetAside(Record):
    KIND, LAYOUT = 125, Struct("<Q32s")
    size: int
    digest: bytes


@dataclass(frozen=True)
class Mismatch(Record):
    KIND, LAYOUT, TAIL_MAX = 126, Struct("<32sQ56s"), 1024
    frame: bytes
    engagement: int
    claim: bytes
    tail: bytes

    def check(self) -> None:
        _require_utf8(self.tail, "cause")


@dataclass(frozen=True)
class Retry(Record):
    KIND, LAYOUT = 127, Struct("<Q32s32s16sIIQQ")
    engagement: int
    key: bytes
    request: bytes
    effect_id: bytes
    position: int
    result: int
    result_offset: int
    result_bytes: int

    def check(self) -> None:
        require(self.result <= 3, f"result {self.result} is unknown")


@dataclass(frozen=True)
class RetryCount(Record):
    KIND, LAYOUT = 128, Struct("<Q")
    count: int


@dataclass(frozen=True)
class Gap(Record):
    KIND, LAYOUT = 129, Struct("<QQ32s")
    engagement: int
    batches: int
    hash: bytes


@dataclass(frozen=True)
class LedgerRebuilt(Record):
    KIND = 130


@dataclass(frozen=True)
class Question(Record):
    KIND, LAYOUT, TAIL_MAX = 131, Struct("<16s" + CLAIM + "QQ"), 1152
    id: bytes
    domain_id: int
    magnitude: int
    digest: bytes
    agent: int
    denial: int
    expires: int
    turn_bytes: int
    tail: bytes

    def check(self) -> None:
        require(self.turn_bytes <= len(self.tail), "the turn overruns the record")
        _require_utf8(self.tail[: self.turn_bytes], "turn")
        _require_utf8(self.tail[self.turn_bytes :], "summary")


class Act(IntEnum):
    APPROVE = 1
    DENY = 2
    PAUSE = 3
    RESUME = 4
    CHECK_IN = 5
    REVOKE = 6


@dataclass(frozen=True)
class Ruling(Record):
    KIND, LAYOUT = 132, Struct("<32s32s32s16sQIIII64s")
    law: bytes
    start: bytes
    request: bytes
    nonce: bytes
    expires: int
    agent: int
    term: int
    act: int
    operator: int
    signature: bytes

    def check(self) -> None:
        require(self.act in set(Act), f"act {self.act} is unknown")


@dataclass(frozen=True)
class Lapse(Record):
    KIND, LAYOUT = 133, Struct("<16sII")
    id: bytes
    agent: int
    cause: int

    def check(self) -> None:
        require(1 <= self.cause <= 3, f"cause {self.cause} is unknown")


@dataclass(frozen=True)
class Approval(Record):
    KIND, LAYOUT = 134, Struct(f"<Q{Ruling.LAYOUT.size}s")
    engagement: int
    signed: bytes

    @property
    def ruling(self) -> Ruling:
        return Ruling(*Ruling.LAYOUT.unpack(self.signed))

    def check(self) -> None:
        self.ruling.check()


@dataclass(frozen=True)
class Restraint(Record):
    KIND, LAYOUT = 135, Struct("<IIIIQ")
    agent: int
    term: int
    is_paused: int = 0
    is_revoked: int = 0
    attended_units: int = 0

    def check(self) -> None:
        require(self.is_paused <= 1 and self.is_revoked <= 1, "a Restraint's flag is neither 0 nor 1")


_TYPES: list[type[Record]] = [*Record.__subclasses__(), RecentDebit]
_BY_KIND = {record.KIND: record for record in _TYPES}


def decode(raw: RawRecord) -> Record:
    record_type = _BY_KIND.get(raw.kind)
    if record_type is None:
        raise Invalid(f"kind {raw.kind} is unknown")
    size = record_type.LAYOUT.size
    fits = size <= len(raw.body) <= size + record_type.TAIL_MAX
    require(fits, f"{len(raw.body)} bytes is the wrong size for a {record_type.__name__}")
    tail = [raw.body[size:]] if record_type.TAIL_MAX else []
    record = record_type(*record_type.LAYOUT.unpack_from(raw.body), *tail)
    record.check()
    return record


def _require_utf8(text: bytes, name: str) -> None:
    try:
        text.decode()
    except UnicodeDecodeError:
        raise Invalid(f"the {name} is not UTF-8") from None
