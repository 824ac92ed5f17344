"""Stands in for the part of GitHub's REST API that examples/github uses, with TLS on loopback.

plugins_github.py SCRATCH TOKEN   prints its port, and serves until it is killed
"""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

SCRATCH, TOKEN = Path(sys.argv[1]), sys.argv[2]


def commits(count: int) -> list[object]:
    """Every tenth is a merge. The padding brings each to 4 KiB."""
    return [
        {
            "sha": f"{number:012x}" + "0" * 28,
            "commit": {"message": f"Change {number}\n\nWhy."},
            "parents": [{}] * (1 if number % 10 else 2),
            "padding": {f"url_{field}": "x" * 64 for field in range(50)},
        }
        for number in range(count)
    ]


REVIEWS = [
    ("convinced", "CHANGES_REQUESTED"),
    ("dismissed", "APPROVED"),
    ("objecting", "CHANGES_REQUESTED"),
    *[("objecting", "COMMENTED")] * 100,
    ("convinced", "APPROVED"),
    ("dismissed", "DISMISSED"),
]
CHECKS = [("lint", "success"), ("docs", "skipped"), ("test", "failure"), ("bench", None)]
PULL = {
    # As a careless service might.
    "title": f"Remove {TOKEN}",
    "state": "open",
    "merged": False,
    "draft": False,
    "mergeable": True,
    "head": {"sha": "abc"},
    "requested_reviewers": [{"login": "awaited"}],
    "requested_teams": [{"slug": "security"}],
}
OBJECTS = {"": {"default_branch": "main"}, "/releases/latest": {"tag_name": "v1.0"}, "/pulls/7": PULL}
# Each with the key under which a page holds its items, if it has one.
LISTS = {
    "/pulls/7/reviews": (None, [{"user": {"login": login}, "state": state} for login, state in REVIEWS]),
    "/commits/abc/check-runs": (
        "check_runs",
        [{"name": name, "status": "completed" if end else "queued", "conclusion": end} for name, end in CHECKS],
    ),
    "/compare/v1.0...main": ("commits", commits(3)),
    "/compare/v1.0...next/long": ("commits", commits(500)),
    "/compare/v1.0...endless": ("commits", commits(501)),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        path = url.path.removeprefix("/repos/acme/shop")
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or not self.headers["User-Agent"]:
            self.answer(401, {"message": "Bad credentials"})
        elif path in OBJECTS:
            self.answer(200, OBJECTS[path])
        elif path in LISTS:
            (key, items), query = LISTS[path], parse_qs(url.query)
            size, number = int(query["per_page"][0]), int(query["page"][0])
            page = items[size * (number - 1) : size * number]
            link = f'<https://api.github.com{url.path}?page={number + 1}>; rel="next"'
            self.answer(200, {key: page} if key else page, link if size * number < len(items) else None)
        else:
            self.answer(404, {"message": "Not Found"})

    def answer(self, status: int, content: object, link: str | None = None) -> None:
        body = json.dumps(content).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if link:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(body)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(SCRATCH / "ca.crt", SCRATCH / "key.pem")
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
