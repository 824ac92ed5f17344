"""Checks that the ledger ends where the frame log does, which shows that nothing was cut from the log."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from .accounts import Account, Accounts, apply_new_law, restore_use
from .errors import Invalid, at, require
from .journal import LEDGER, Batch, list_segments, read_chain
from .log import Replay
from .records import Clean, Debit, DomainUse, LedgerAccount, Opening, RecentDebit, Record, Revoked, Started, decode


def compare_with_ledger(log: Replay, folder: Path) -> None:
    books = _Books()
    with at(journal="ledger"):
        for batch in read_chain(list_segments(folder, LEDGER)[-1:], LEDGER):
            with at(segment=batch.segment, batch=batch.sequence):
                require(batch.deployment == log.law.deployment, "the ledger is of another deployment")
                books.take(batch)
        require(
            books.engagement == log.engagement,
            f"the ledger ends at engagement {books.engagement} and the log at {log.engagement}",
        )
        require(books.ends_clean or not log.ends_clean, "the log ends clean and the ledger does not")
        require(books.law_serial <= log.law.serial, "the ledger's law is later than the log's")
        require(len(books.accounts) <= len(log.law.accounts), "the ledger has an account that the law lacks")
        if books.law_serial < log.law.serial:
            apply_new_law(books.accounts, log.law)
        for agent, account in books.accounts.items():
            allowance = log.law.accounts[agent]
            require(
                (account.term, account.reopened) == (allowance.term, allowance.reopened),
                "an account is not in the law's term",
            )
        require(_spending(books.accounts) == _spending(log.accounts), "the ledger's accounts are not the log's")


def _spending(accounts: Accounts) -> Accounts:
    """Only the ledger lists idle accounts, and only the log tells forfeits apart."""
    return {
        agent: replace(account, forfeited_units=0)
        for agent, account in accounts.items()
        if account.units or account.actions or account.uses
    }


@dataclass
class _Books:
    engagement: int = 0
    law_serial: int = 0
    ends_clean: bool = False
    accounts: Accounts = field(default_factory=dict)

    def take(self, batch: Batch) -> None:
        records = [decode(raw) for raw in batch.records]
        if records:
            self.ends_clean = isinstance(records[-1], Clean)
        if batch.is_opening:
            self._take_opening(records)
        else:
            for record in records:
                self._take_record(record)

    def _take_opening(self, records: list[Record]) -> None:
        match records:
            case [Opening(engagement, law_serial), *rest]:
                self.engagement, self.law_serial = engagement, law_serial
            case _:
                raise Invalid("the opening does not begin with an Opening")
        if self.ends_clean:
            rest.pop()
        while rest and isinstance(rest[-1], RecentDebit):
            rest.pop()
        for record in rest:
            match record:
                case LedgerAccount(agent, term, reopened, _, _, units, actions):
                    require(agent == len(self.accounts), "the accounts are out of order")
                    self.accounts[agent] = Account(term, reopened, units, actions)
                case DomainUse():
                    restore_use(self.accounts, record)
                case _:
                    raise Invalid(f"a {type(record).__name__} may not stand here in an opening")

    def _take_record(self, record: Record) -> None:
        match record:
            case Debit() if record.KIND == Debit.KIND:
                require(record.engagement == self.engagement + 1, "the debits are not consecutive")
                require(record.agent in self.accounts, f"agent {record.agent} has no account")
                self.accounts[record.agent].add(record.domain_id, record.magnitude, self.law_serial)
                self.engagement = record.engagement
            case Revoked(agent):
                require(agent in self.accounts, f"agent {agent} has no account")
            case Started() | Clean():
                pass
            case _:
                raise Invalid(f"a {type(record).__name__} may not stand here")
