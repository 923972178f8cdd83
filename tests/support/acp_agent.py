"""An Agent Client Protocol agent that does as its script says. It uses no SDK, and so starts fast.

The script has a list of turns for each stage, of which the last repeats. A turn is a list of steps.
Every message that the agent receives is added to a file beside the script.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

RESUMES = {"sessionCapabilities": {"resume": {}}}
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


class Scripted:
    """The test's side."""

    def __init__(self, folder, **script):
        self.path = Path(folder) / "acp-script.json"
        self.path.write_text(json.dumps(script))
        self.command = [sys.executable, "-I", "-S", __file__, str(self.path)]

    def received(self, method=None, stage=None):
        return [
            message
            for message in _received(self.path)
            if method in (None, message.get("method")) and stage in (None, message["stage"])
        ]

    def methods(self):
        return [message["method"] for message in self.received() if "method" in message]

    def prompts(self, stage="execution"):
        return [it["params"]["prompt"][0]["text"] for it in self.received("session/prompt", stage)]


def update(kind, /, **fields):
    return {"update": {"sessionUpdate": kind, **fields}}


def say(text, kind="agent_message_chunk", **fields):
    return update(kind, content={"type": "text", "text": text}, **fields)


def cost(amount, currency="USD", **fields):
    spent = {"amount": amount, "currency": currency}
    return update("usage_update", used=1, size=9, cost=spent, **fields)


def tool(command, kind="execute", ask=True, **call):
    """Runs the command, if it does not ask or is allowed to."""
    return {"tool": {"kind": kind, "title": str(command), **call}, "sh": str(command), "ask": ask}


def _received(script):
    log = script.with_suffix(".received")
    return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


class _Agent:
    def __init__(self, path):
        self.path, self.script = path, json.loads(path.read_text())
        self.stage = os.environ.get("FOUNDRY_STAGE", "")
        self.session, self.calls = f"session-{os.getpid()}", 0

    def serve(self):
        self.play(self.script.get("start", []))
        while message := self.read():
            if "id" in message:
                self.send(id=message["id"], **self.answer(message["method"], message["params"]))

    def answer(self, method, params):
        self.session = params.get("sessionId", self.session)
        options = self.script.get("options", [])
        if method in self.script:
            return self.play(self.script[method]) or {"result": {}}
        if method == "initialize":
            about = {"agentInfo": {"name": "Scripted", "version": "1.0"}, "protocolVersion": 1}
            return {"result": about | {"agentCapabilities": self.script.get("can", RESUMES)}}
        if method == "session/set_config_option":
            [option] = [it for it in options if it["id"] == params["configId"]]
            if params["value"] not in [it["value"] for it in option["options"]]:
                return {"error": {"code": -32602, "message": "Invalid params"}}
            option["currentValue"] = params["value"]
        if method != "session/prompt":
            return {"result": {"sessionId": self.session, "configOptions": options}}
        asked = [it["stage"] for it in _received(self.path) if it.get("method") == method]
        turns = self.script[self.stage]
        turn = turns[min(asked.count(self.stage), len(turns)) - 1]
        return self.play(turn) or {"result": {"stopReason": "end_turn"}}

    def play(self, steps):
        for step in steps:
            match step:
                case {"update": change}:
                    self.tell(change)
                case {"tool": _}:
                    self.use(step)
                case {"sh": command}:
                    subprocess.run(command, shell=True, stdin=subprocess.DEVNULL)
                case {"exit": code}:
                    os._exit(code)
                case {"request": method}:
                    self.request(method, **step["params"])
                case {"until": method}:
                    while self.read().get("method") != method:
                        pass
                case _:
                    return step
        return None

    def use(self, step):
        self.calls += 1
        named = {"toolCallId": f"call-{self.calls}"}
        self.tell({"sessionUpdate": "tool_call", "status": "pending", **named, **step["tool"]})
        changed = {"sessionUpdate": "tool_call_update", **named}
        if step["ask"]:
            reply = self.request("session/request_permission", toolCall=named, options=OPTIONS)
            if not reply["result"]["outcome"]["optionId"].startswith("allow"):
                return self.tell(changed | {"status": "failed"})
        self.tell(changed | {"status": "in_progress"})
        done = subprocess.run(step["sh"], shell=True, stdin=subprocess.DEVNULL, capture_output=True)
        output = {"type": "content", "content": {"type": "text", "text": done.stdout.decode()}}
        return self.tell(changed | {"status": "completed", "content": [output]})

    def request(self, method, **params):
        self.send(id="asked", method=method, params={"sessionId": self.session, **params})
        while (reply := self.read()).get("id") != "asked":
            pass
        return reply

    def tell(self, change):
        self.send(method="session/update", params={"sessionId": self.session, "update": change})

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def read(self):
        if not (line := sys.stdin.buffer.readline()):
            sys.exit()
        message = json.loads(line)
        with self.path.with_suffix(".received").open("a") as log:
            log.write(json.dumps(message | {"stage": self.stage}) + "\n")
        return message


if __name__ == "__main__":
    _Agent(Path(sys.argv[1])).serve()
