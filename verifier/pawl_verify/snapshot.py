"""The opening of a frame log's segment."""

from dataclasses import dataclass

from .accounts import Account, Accounts, restore_use
from .errors import Invalid, at, require
from .journal import Batch
from .law import Law, decode_law
from .oversight import Restraints
from .records import Clean, DomainUse, Gap, LoggedAccount, LoggedLaw, Opening, Record, Restraint, RetryCount, decode


@dataclass(frozen=True)
class Snapshot:
    engagement: int
    law: Law
    retries: int
    accounts: Accounts
    restraints: Restraints
    has_gap: bool


def read_snapshot(batch: Batch) -> Snapshot:
    records = []
    for raw in batch.records:
        with at(record=raw.number):
            records.append(decode(raw))
    has_gap = batch.segment == 1 and _take_ending(records)
    match records:
        case [Opening() as opening, LoggedLaw(file), RetryCount(retries), *rest]:
            law = decode_law(file)
        case _:
            raise Invalid("the opening does not begin with an Opening, a law and a RetryCount")
    require(law.deployment == batch.deployment, "the law is of another deployment")
    require(law.serial == opening.law_serial, "the Opening's serial is not its law's")
    restraints = _take_restraints(rest, law)
    return Snapshot(opening.engagement, law, retries, _read_accounts(rest, law), restraints, has_gap)


def _take_ending(records: list[Record]) -> bool:
    """Removes the Clean that ends a new log's opening, and any Gap before it. Returns whether there was a Gap."""
    require(records and isinstance(records.pop(), Clean), "a new log's opening does not end with Clean")
    has_gap = bool(records) and isinstance(records[-1], Gap)
    if has_gap:
        records.pop()
    return has_gap


def _take_restraints(records: list[Record], law: Law) -> Restraints:
    """Removes the Restraints that end a snapshot."""
    restraints: Restraints = {}
    while records and isinstance(restraint := records[-1], Restraint):
        require(restraint.agent < len(law.accounts), f"the law has no account {restraint.agent}")
        require(restraint.agent < next(reversed(restraints), len(law.accounts)), "the Restraints are out of order")
        require(restraint.term == law.accounts[restraint.agent].term, "a Restraint is not in the law's term")
        restraints[restraint.agent] = restraint
        records.pop()
    return restraints


def _read_accounts(records: list[Record], law: Law) -> Accounts:
    accounts: Accounts = {}
    for record in records:
        match record:
            case LoggedAccount(agent, term, reopened, units, actions, forfeited_units):
                require(agent > next(reversed(accounts), -1), "the accounts are out of order")
                require(agent < len(law.accounts), f"the law has no account {agent}")
                allowance = law.accounts[agent]
                require((term, reopened) == (allowance.term, allowance.reopened), "an account is not in the law's term")
                accounts[agent] = Account(term, reopened, units, actions, forfeited_units)
            case DomainUse():
                restore_use(accounts, record)
            case _:
                raise Invalid(f"a {type(record).__name__} may not stand here in an opening")
    for account in accounts.values():
        require(list(account.uses) == sorted(account.uses), "the uses are out of order")
    return accounts
