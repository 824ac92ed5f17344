"""A Pawl plugin that answers two questions about a repository on GitHub, each of which takes several requests."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import wit_world
from componentize_py_types import Err
from wit_world.imports import host

PAGE_SIZE = 100
# One action makes few requests, so that its price stays fair and its time short.
MAX_PAGES = 5
# Without a secret: Pawl adds the `Authorization` header, and this code never sees it.
HEADERS = [("Accept", "application/vnd.github+json"), ("User-Agent", "pawl-github-plugin")]
PASSING = {"success", "neutral", "skipped"}


def get(path: str) -> dict[str, Any]:
    return dict(json.loads(fetch(path).body))


def fetch(path: str) -> host.Response:
    response = host.fetch(host.Request("GET", "api.github.com", path, HEADERS, b""))
    if response.status != 200:
        raise Err(f"GitHub answered {response.status}: {response.body[:300].decode(errors='replace')}")
    return response


def get_all(path: str, key: str | None = None) -> list[dict[str, Any]]:
    """The items of every page, each of which is a list or holds one under `key`."""
    items: list[dict[str, Any]] = []
    for number in range(1, MAX_PAGES + 1):
        response = fetch(f"{path}?per_page={PAGE_SIZE}&page={number}")
        page = json.loads(response.body)
        items += page[key] if key else page
        if not any(name == "link" and 'rel="next"' in value for name, value in response.headers):
            return items
    raise Err(f"{path} has more than {MAX_PAGES * PAGE_SIZE} items")


def repository_path(repository: str) -> str:
    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repository, re.ASCII):
        raise Err("repository must be OWNER/NAME")
    return f"/repos/{repository}"


def pull_status(repository: str, number: int) -> dict[str, object]:
    base = repository_path(repository)
    pull = get(f"{base}/pulls/{number:d}")

    # Reviews come oldest first. A reviewer's last verdict stands, and a comment is none.
    verdicts = {
        review["user"]["login"]: review["state"]
        for review in get_all(f"{base}/pulls/{number:d}/reviews")
        if review["user"] and review["state"] in {"APPROVED", "CHANGES_REQUESTED", "DISMISSED"}
    }
    checks = get_all(f"{base}/commits/{pull['head']['sha']}/check-runs", "check_runs")
    finished = [check for check in checks if check["status"] == "completed"]
    return {
        "title": pull["title"],
        "state": "merged" if pull["merged"] else pull["state"],
        "draft": pull["draft"],
        # It is null until GitHub has tried the merge.
        "mergeable": pull["mergeable"],
        "approved_by": [login for login, verdict in verdicts.items() if verdict == "APPROVED"],
        "changes_requested_by": [login for login, verdict in verdicts.items() if verdict == "CHANGES_REQUESTED"],
        "awaiting": [user["login"] for user in pull["requested_reviewers"]]
        + [team["slug"] for team in pull["requested_teams"]],
        "checks_passed": sum(check["conclusion"] in PASSING for check in finished),
        "checks_failed": [check["name"] for check in finished if check["conclusion"] not in PASSING],
        "checks_running": [check["name"] for check in checks if check["status"] != "completed"],
    }


def unreleased(repository: str, branch: str | None = None) -> dict[str, object]:
    base = repository_path(repository)
    branch = branch or get(base)["default_branch"]
    release = get(f"{base}/releases/latest")["tag_name"]
    commits = get_all(f"{base}/compare/{quote(release)}...{quote(branch)}", "commits")
    return {
        "release": release,
        "branch": branch,
        "commits": [
            {"sha": commit["sha"][:12], "subject": commit["commit"]["message"].partition("\n")[0]}
            for commit in commits
            if len(commit["parents"]) < 2
        ],
    }


TOOLS: dict[str, Callable[..., dict[str, object]]] = {"pull_status": pull_status, "unreleased": unreleased}


class WitWorld(wit_world.WitWorld):
    def tools(self) -> list[str]:
        return list(TOOLS)

    def call(self, tool: str, arguments: str) -> str:
        try:
            return json.dumps(TOOLS[tool](**json.loads(arguments)))
        except Err:
            raise
        except Exception as error:
            # Any other exception would end in a trap.
            raise Err(f"{type(error).__name__}: {error}") from error
