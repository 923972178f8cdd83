"""An MCP server with two tools, on stdio or on loopback. A call answers with what it was given."""

import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ON_STDIO = {"command": sys.executable, "args": ["-I", __file__]}


def reply_to(message, given):
    params, schema = message.get("params") or {}, {"type": "object", "properties": {}}
    results = {
        "initialize": {
            "protocolVersion": params.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {
            "tools": [
                {"name": name, "description": name, "inputSchema": schema}
                for name in ("lookup", "erase")
            ]
        },
        "tools/call": {"content": [{"type": "text", "text": f"{params.get('name')} ran: {given}"}]},
    }
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    said = {"result": results[message["method"]]} if message["method"] in results else unknown
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **said})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = reply_to(message, self.headers["Authorization"]) if "id" in message else ""
        self.send_response(200 if body else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        self.send_error(405)

    def log_message(self, *_):
        pass


@contextmanager
def on_loopback():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/mcp"
        server.shutdown()


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            given = " ".join(os.environ.get(name, "-") for name in ("SHELF", "NOTES_API_KEY"))
            print(reply_to(message, given), flush=True)
