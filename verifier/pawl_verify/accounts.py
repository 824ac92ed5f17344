"""What each agent has spent and used: "Accounts" in specs/disk.md."""

from dataclasses import dataclass, field

from .errors import Invalid, require
from .law import Law
from .records import DomainUse


@dataclass
class Use:
    first_law: int
    units: int = 0


@dataclass
class Account:
    term: int
    reopened: int
    units: int = 0
    actions: int = 0
    forfeited_units: int = 0
    uses: dict[int, Use] = field(default_factory=dict)

    def add(self, domain_id: int, magnitude: int, law_serial: int) -> None:
        self.units += magnitude
        self.actions += 1
        self.uses.setdefault(domain_id, Use(first_law=law_serial)).units += magnitude

    def has_closed(self, domain_id: int, law: Law) -> bool:
        return any(
            closing.closes == domain_id and closing.by in self.uses and closing.until >= self.uses[closing.by].first_law
            for closing in law.closings
        )


Accounts = dict[int, Account]


def restore_use(accounts: Accounts, use: DomainUse) -> None:
    """Adds a snapshot's use to the account that came last before it."""
    require(next(reversed(accounts), None) == use.agent, "a use does not follow its account")
    uses = accounts[use.agent].uses
    require(use.domain_id not in uses, "a use is repeated")
    uses[use.domain_id] = Use(use.first_law, use.units)


def apply_new_law(accounts: Accounts, law: Law) -> None:
    for agent, account in accounts.items():
        allowance = law.accounts[agent]
        if allowance.reopened != account.reopened:
            account.uses.clear()
        if allowance.term != account.term:
            uses = {domain_id: Use(use.first_law) for domain_id, use in account.uses.items()}
            accounts[agent] = Account(allowance.term, allowance.reopened, uses=uses)


def debit(accounts: Accounts, law: Law, agent: int, domain_id: int, magnitude: int) -> Account:
    """Spends for a frame or a forfeit, and fails unless that is lawful."""
    require(agent in law.grants, f"agent {agent} may not act")
    allowance = law.accounts[agent]
    domain = law.grants[agent].get(domain_id)
    if domain is None:
        raise Invalid(f"{allowance.name} is not granted domain {domain_id:#018x}")
    require(domain.least_magnitude <= magnitude <= domain.greatest_magnitude, f"magnitude {magnitude} is out of bounds")
    account = accounts.setdefault(agent, Account(allowance.term, allowance.reopened))
    require(not account.has_closed(domain_id, law), f"domain {domain_id:#018x} is closed to {allowance.name}")
    account.add(domain_id, magnitude, law.serial)
    require(account.units <= allowance.capacity, f"{allowance.name} is past its capacity")
    require(account.actions <= allowance.actions, f"{allowance.name} is past its actions")
    require(account.uses[domain_id].units <= domain.capacity, f"{allowance.name} is past the domain's capacity")
    return account
