"""Rulings, approvals and restraints: "In a valid log" in specs/oversight.md."""

from dataclasses import dataclass, field, replace

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from .accounts import Accounts
from .errors import Invalid, require
from .law import Law
from .records import Act, Approval, LoggedFrame, Restraint, Ruling

EVERY_AGENT = 2**32 - 1
CURRENT_MICROSECONDS = 10 * 60 * 1_000_000

Restraints = dict[int, Restraint]


def ruling_message(ruling: Ruling) -> bytes:
    return b"pawl 1 ruling" + ruling.encode()[: -len(ruling.signature)]


@dataclass
class Oversight:
    restraints: Restraints
    #: The nonce of the last Started, if one is present.
    _start: bytes | None = None
    _ruled: set[bytes] = field(default_factory=set)
    _used: set[bytes] = field(default_factory=set)

    def start(self, nonce: bytes) -> None:
        self._start = nonce
        self._ruled.clear()
        self._used.clear()

    def apply_new_law(self, law: Law) -> None:
        for agent, restraint in self.restraints.items():
            if (term := law.accounts[agent].term) != restraint.term:
                self.restraints[agent] = Restraint(agent, term, is_paused=restraint.is_paused)

    def take_ruling(self, ruling: Ruling, law: Law, accounts: Accounts) -> None:
        self._require_good(ruling, law)
        require(ruling.nonce not in self._ruled, "two Rulings share a nonce")
        self._ruled.add(ruling.nonce)
        if ruling.act in (Act.APPROVE, Act.DENY):
            return
        for agent in law.grants if ruling.agent == EVERY_AGENT else [ruling.agent]:
            restraint = self.restraints.get(agent, Restraint(agent, law.accounts[agent].term))
            account = accounts.get(agent)
            flow = account.units - account.forfeited_units if account else 0
            changes = {
                Act.PAUSE: {"is_paused": 1},
                Act.RESUME: {"is_paused": 0, "attended_units": flow},
                Act.CHECK_IN: {"attended_units": flow},
                Act.REVOKE: {"is_revoked": 1},
            }
            self.restraints[agent] = replace(restraint, **changes[Act(ruling.act)])

    def take_frame(self, frame: LoggedFrame, approval: Approval | None, law: Law, time: int) -> None:
        """Checks a frame that is otherwise lawful, with the Approval that stands right before it."""
        restraint = self.restraints.get(frame.agent)
        require(not (restraint and restraint.is_revoked), "the frame is of an account that is revoked")
        needs_approval = frame.magnitude > law.grants[frame.agent][frame.domain_id].approval_above
        if approval is None:
            require(not needs_approval, "the frame lacks its Approval")
            return
        require(needs_approval, "the frame needs no Approval")
        require(approval.engagement == frame.engagement, "the Approval is of another engagement")
        ruling = approval.ruling
        self._require_good(ruling, law)
        require(ruling.act == Act.APPROVE, "the Approval's ruling does not approve")
        require((ruling.agent, ruling.request) == (frame.agent, frame.digest), "the Approval is of another request")
        require(ruling.expires - CURRENT_MICROSECONDS <= time <= ruling.expires, "the Approval is not current")
        require(ruling.nonce not in self._used, "two Approvals share a nonce")
        self._used.add(ruling.nonce)

    def _require_good(self, ruling: Ruling, law: Law) -> None:
        require(ruling.operator < len(law.operator_keys), f"the law has no operator {ruling.operator}")
        try:
            VerifyKey(law.operator_keys[ruling.operator]).verify(ruling_message(ruling), ruling.signature)
        except BadSignatureError:
            raise Invalid("the ruling's signature is bad") from None
        require(ruling.law == law.digest, "the ruling is for another law")
        require(self._start in (None, ruling.start), "the ruling is for another start")
        if ruling.agent == EVERY_AGENT:
            require(ruling.act in (Act.PAUSE, Act.RESUME, Act.CHECK_IN), "that act cannot be for every agent")
            term = 0
        else:
            require(ruling.agent < len(law.accounts), f"the law has no account {ruling.agent}")
            term = law.accounts[ruling.agent].term
        require(ruling.term == term, "the ruling is for another term")
