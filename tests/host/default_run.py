"""A new user's first day, run by `real_codex.isolated`: prints what was asked of a stand-in hub, sent and written."""

import asyncio
import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.support import real_codex

scratch, snapshot = map(Path, sys.argv[1:])
requests = []


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        requests.append({"path": self.path, "agent": self.headers["User-Agent"]})
        file = snapshot / self.path.partition("/resolve/")[2].partition("/")[2]
        body = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", snapshot.name)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


def attempts():
    """The packets that this namespace sent, or had no route for."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    counts = dict(zip(names, values, strict=True))
    if (six := Path("/proc/net/snmp6")).exists():
        counts |= dict(line.split() for line in six.read_text().splitlines())
    return sum(int(count) for name, count in counts.items() if name.endswith(("OutRequests", "OutNoRoutes")))


def sessionmem(*words, **variables):
    command = [sys.executable, "-m", "sessionmem", "--archive", "archive", *words]
    return subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True).stdout


async def ask_server():
    from mcp import Client, StdioServerParameters

    words = ["-m", "sessionmem", "--archive", "archive", "mcp"]
    async with Client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))) as client:
        assert not (await client.call_tool("search", {"query": "why signed out", "project": "all"})).is_error


def files():
    return {path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file()}


real_codex.raise_loopback()
os.chdir(scratch)
os.mkdir("tmp")
os.environ["TMPDIR"] = str(scratch / "tmp")
history = str(Path(__file__).parents[2] / "fixtures/stories/authgate/sessions")
with HTTPServer(("127.0.0.1", 0), Hub) as hub:
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    sessionmem("ingest", history, HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}", AI_AGENT="codex")
    hub.shutdown()
downloaded, before, environment = files(), attempts(), dict(os.environ)

from sessionmem import Archive, Memory  # noqa: E402

with Archive("archive") as archive:
    found = " ".join(hit.text for hit in archive.search("people keep being signed out", mode="semantic").hits)
    archive.export("parquet", "out")
    archive.check()
with Memory("archive") as memory:
    memory.add(user_id="u", messages=[{"role": "user", "content": "I live in Oslo."}])
sessionmem("trace", "why is the token refresh under a lock")
asyncio.run(ask_server())
sent = attempts() - before

with socket.socket(type=socket.SOCK_DGRAM) as own:
    own.bind(("127.0.0.1", 0))
    own.sendto(b"counted", own.getsockname())
seen = {"requests": requests, "found": found, "sent": sent, "control": attempts() - before - sent}
print(
    json.dumps(
        seen | {"first": sorted(downloaded), "later": sorted(files() - downloaded), "same": environment == os.environ}
    )
)
