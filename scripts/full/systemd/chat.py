"""A chat's webhook on 127.0.0.1:PORT. It prints a line of JSON for each post: who sent it, and what."""

import json
import pwd
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def user_at(port: int) -> str:
    """The owner of the loopback connection that comes from that port."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    (uid,) = (row[7] for row in rows if row[1] == f"0100007F:{port:04X}" and row[3] == "01")
    return pwd.getpwuid(int(uid)).pw_name


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        post = {"user": user_at(self.client_address[1]), "path": self.path, "type": self.headers["Content-Type"]}
        print(json.dumps(post | {"body": body}), flush=True)
        self.send_response(204)
        self.end_headers()


HTTPServer(("127.0.0.1", int(sys.argv[1])), Webhook).serve_forever()
