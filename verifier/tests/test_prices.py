"""Both verifiers on the magnitudes that each kind of domain allows."""

from pathlib import Path

import pytest
from blake3 import blake3

from pawl_verify.records import LoggedFrame

from .agreement import agreed_verdict
from .deployment import Deployment, spend
from .forgery import Forgery

LAW = """
[agent.a]
capacity = 1_000_000
workspace = "WORKSPACE"
domains = ["pay", "run", "site", "tunnel", "till", "server"]
[domain.pay]
kind = "frame"
[domain.run]
kind = "command"
argv = ["true"]
cost = 5
[domain.site]
kind = "https"
host = "site.invalid"
cost = 5
cost_per_kib = 2
[domain.tunnel]
kind = "https"
host = "tunnel.invalid"
tunnel = true
cost = 5
[domain.till]
kind = "https"
host = "till.invalid"
methods = ["POST"]
cost = { field = "amount" }
max_magnitude = 500
[domain.server]
kind = "mcp"
argv = ["sh", "-c", '''read -r _; echo '{"id":1,"result":{}}'; read -r _; read -r _
    echo '{"id":2,"result":{"tools":[{"name":"x","inputSchema":{}},{"name":"y","inputSchema":{}}]}}'; read -r _''']
tools.x = { cost = 5 }
tools.y = { cost = 9 }
"""
BOUNDS = {"run": (5, 5), "site": (7, 5 + 2 * 16_384), "tunnel": (5, 5), "till": (1, 500), "server": (5, 9)}


@pytest.fixture(scope="module")
def home(root: Path) -> Path:
    """Its log has one frame, under a law with a domain of each kind."""
    pawl = Deployment(root / "kinds")
    (root / "kinds-work").mkdir()
    pawl.write_law(LAW.replace("WORKSPACE", str(root / "kinds-work")))
    pawl.pawl("seal")
    with pawl.running():
        assert pawl.act("a", spend("pay", 1))
    return pawl.home


@pytest.mark.parametrize("domain", BOUNDS)
def test_a_magnitude_is_valid_only_within_the_price_of_its_domain(home: Path, tmp_path: Path, domain: str) -> None:
    least, greatest = BOUNDS[domain]
    domain_id = int.from_bytes(blake3(domain.encode()).digest()[:8], "big")
    for magnitude in (least - 1, least, (least + greatest) // 2, greatest, greatest + 1):
        log = Forgery(home)
        log.change(LoggedFrame, 0, domain_id=domain_id, magnitude=magnitude)
        assert agreed_verdict(log.write(tmp_path))["valid"] == (least <= magnitude <= greatest), magnitude
