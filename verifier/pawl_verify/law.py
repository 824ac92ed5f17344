"""The sealed law, as far as a log's validity depends on it, and when one law may follow another."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

from blake3 import blake3

from .errors import Invalid, require

MAX_MAGNITUDE = 10**15
REQUEST_KIB_MAX = 16_384
UNIQUE_KEYS = [
    ("accounts", "name"),
    ("agents", "number"),
    ("agents", "identity"),
    ("domains", "name"),
    ("domains", "id"),
    ("operators", "key"),
]


@dataclass(frozen=True)
class Allowance:
    """An entry of `accounts`. An absent limit is infinite."""

    name: str
    term: int
    reopened: int
    capacity: int
    actions: float


@dataclass(frozen=True)
class Domain:
    id: int
    capacity: float
    least_magnitude: int
    greatest_magnitude: float
    approval_above: float


@dataclass(frozen=True)
class Closing:
    by: int
    closes: int
    until: float


@dataclass(frozen=True)
class Law:
    file: bytes
    digest: bytes
    deployment: bytes
    serial: int
    accounts: list[Allowance]
    #: The domains that each agent may use now, by its number and their id.
    grants: dict[int, dict[int, Domain]]
    domain_ids: dict[str, int]
    closings: list[Closing]
    operator_keys: list[bytes]


def decode_law(file: bytes) -> Law:
    first_line, _, body = file.partition(b"\n")
    require(first_line == f"pawl-law 1 {blake3(body).hexdigest()}".encode(), "the law's first line is wrong")
    try:
        return _law(file, json.loads(body.decode()))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Invalid(f"the law is malformed: {error!r}") from None


def check_may_follow(earlier: Law, law: Law) -> None:
    if law.file == earlier.file:
        return
    require(law.deployment == earlier.deployment, "the law is of another deployment")
    require(law.serial > earlier.serial, "the law's serial does not rise")
    require(len(law.accounts) >= len(earlier.accounts), "the law drops an account")
    for old, new in zip(earlier.accounts, law.accounts, strict=False):
        require(new.name == old.name, f"the law moves the account of {old.name}")
        require(new.term >= old.term, f"the law lowers the term of {old.name}")
        is_tighter = new.capacity <= old.capacity and new.actions <= old.actions
        require(new.term > old.term or is_tighter, f"the law raises a limit of {old.name} within a term")
        is_renewal = old.term < new.reopened <= new.term
        require(new.reopened == old.reopened or is_renewal, f"the law reopens {old.name} without a new term")
    for closing in earlier.closings:
        least_until = earlier.serial if closing.until == math.inf else closing.until
        untils = (kept.until for kept in law.closings if (kept.by, kept.closes) == (closing.by, closing.closes))
        require(any(until >= least_until for until in untils), "the law drops or shortens a closing")
    require(earlier.domain_ids.items() <= law.domain_ids.items(), "the law drops or changes a domain's id")


def _law(file: bytes, law: Any) -> Law:  # noqa: ANN401 (JSON)
    domains = [_domain(domain) for domain in law["domains"]]
    accounts = [_allowance(account) for account in law["accounts"]]
    closings = [
        Closing(_domain_id(closing["by"]), _domain_id(closing["closes"]), _limit(closing["until"]))
        for closing in law["closings"]
    ]
    pairs = [(closing.by, closing.closes) for closing in closings]
    require(pairs == sorted(set(pairs)), "the law's closings are repeated or out of order")
    for table, key in UNIQUE_KEYS:
        require(len({json.dumps(row[key]) for row in law[table]}) == len(law[table]), f"two {table} share a {key}")
    grants = {}
    for agent in law["agents"]:
        require(_number(agent["number"]) < len(accounts), "an agent of the law has no account")
        granted = (domains[_number(position)] for position in agent["domains"])
        grants[agent["number"]] = {domain.id: domain for domain in granted}
    return Law(
        file=file,
        digest=blake3(file).digest(),
        deployment=bytes.fromhex(law["deployment"]),
        serial=_number(law["serial"]),
        accounts=accounts,
        grants=grants,
        domain_ids={name: _domain_id(text) for name, text in law["domain_ids"].items()},
        closings=closings,
        operator_keys=[_operator_key(operator["key"]) for operator in law["operators"]],
    )


def _allowance(account: dict[str, Any]) -> Allowance:
    return Allowance(
        name=account["name"],
        term=_number(account["term"]),
        reopened=_number(account["reopened"]),
        capacity=_number(account["capacity"]),
        actions=_limit(account["actions"]),
    )


def _domain(domain: dict[str, Any]) -> Domain:
    least, greatest = _magnitudes(domain["kind"])
    return Domain(
        id=_domain_id(domain["id"]),
        capacity=_limit(domain["capacity"]),
        least_magnitude=max(least, 1),
        greatest_magnitude=min(greatest, MAX_MAGNITUDE),
        approval_above=_limit(domain["approval_above"]),
    )


def _magnitudes(kind: dict[str, Any]) -> tuple[int, float]:
    """The least and the greatest that a domain of this kind allows."""
    ((name, settings),) = kind.items()
    match name, settings:
        case ("frame", stated) | ("https", {"cost": {"field": stated}}):
            return 1, _limit(stated["max_magnitude"])
        case ("files" | "command" | "plugin", {"price": price}) | ("https", {"cost": {"set": price}}):
            return _price_range(price)
        case "mcp", {"tools": tools}:
            ranges = [_price_range(tool["price"]) for tool in tools.values()]
            return min((least for least, _ in ranges), default=1), max((most for _, most in ranges), default=0)
    raise Invalid(f"the law has a domain of the kind {name!r}, which is unknown or has no price")


def _price_range(price: dict[str, Any]) -> tuple[int, int]:
    cost, cost_per_kib = _number(price["cost"]), _number(price["cost_per_kib"])
    return cost + cost_per_kib, cost + REQUEST_KIB_MAX * cost_per_kib


def _operator_key(text: str) -> bytes:
    require(re.fullmatch("[0-9a-fA-F]{64}", text), f"{text!r} is no operator's key")
    return bytes.fromhex(text)


def _domain_id(text: str) -> int:
    require(re.fullmatch("0x[0-9a-f]{16}", text) and int(text, 16), f"{text!r} is no domain id")
    return int(text, 16)


def _number(value: object) -> int:
    if type(value) is not int or not 0 <= value < 2**64:
        raise Invalid(f"the law has {value!r} in place of a number")
    return value


def _limit(value: object) -> float:
    return math.inf if value is None else _number(value)
