"""A scripted `gh`. tests/agents/test_gh.py holds it and the real one to the same contract."""

import argparse
import json
import sys
from pathlib import Path

from . import github_api
from .hub import Hub, Refusal


def parse(argv):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("words", nargs="+")
    for flag in ("repo", "json", "head", "base", "state", "title", "body-file", "branch", "limit"):
        parser.add_argument(f"--{flag}")
    for flag in ("hostname", "method", "input"):
        parser.add_argument(f"--{flag}")
    for flag in ("log-failed", "include"):
        parser.add_argument(f"--{flag}", action="store_true")
    return parser.parse_args(argv)


def answer(hub, args):
    repository = hub.repository("/".join((args.repo or args.words[2]).split("/")[-2:]))
    match args.words:
        case ["repo", "view", _]:
            return repository
        case ["issue" | "pr", "view", number]:
            return hub.numbered(int(number))
        case ["pr", "list"]:
            return hub.pulls_from(args.head)
        case ["pr", "create"]:
            return hub.open_pull(args.head, args.base, args.title, sys.stdin.read())["url"]
        case ["run", "list"]:
            return hub.runs_on(args.branch)[: int(args.limit)]
        case ["run", "view", run_id]:
            log = hub.run(int(run_id))["log"]
            return "\n".join(f"build\tTest\t{line}" for line in log.splitlines())
    sys.exit(f"unknown command {args.words}")


def only(fields, found):
    if isinstance(found, list):
        return [only(fields, one) for one in found]
    return {field: found[field] for field in fields.split(",")}


def api(hub, args, fault):
    body = json.loads(Path(args.input).read_text()) if args.input else None
    if hub["login"] == "revoked":
        status, headers, reply = 401, {}, {"message": "Bad credentials"}
    elif fault != "down":
        status, headers, reply = github_api.answer(hub, args.method, args.words[1], body)
    if fault:
        status, headers, reply = 502, {}, {"message": "Server Error"}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    said = reply if isinstance(reply, str) else json.dumps(reply)
    print(f"HTTP/2.0 {status} Status\n{head}\r\n{said}", end="")
    sys.exit(f"gh: HTTP {status}" if status >= 400 else 0)


def main(hub, args):
    command = "api" if args.words[0] == "api" else " ".join(args.words[:2])
    with hub.state() as state:
        state["calls"].append(command)
        state["host"] = args.hostname or "/".join((args.repo or "").split("/")[:-2])
    if state["login"] is None:
        print("To get started with GitHub CLI, please run:  gh auth login", file=sys.stderr)
        sys.exit(4)
    if command == "api":
        api(hub, args, state["faults"].get(command))
    if state["login"] == "revoked":
        sys.exit("HTTP 401: Bad credentials")
    if state["faults"].get(command) == "down":
        sys.exit("HTTP 502: Server Error")
    try:
        found = answer(hub, args)
    except Refusal as refusal:
        sys.exit(f"GraphQL: {refusal} (repository)")
    if state["faults"].get(command) == "reply lost":
        sys.exit("HTTP 502: Server Error")
    print(json.dumps(only(args.json, found)) if args.json else found, end="\n" * bool(found))


if __name__ == "__main__":
    main(Hub(sys.argv[1]), parse(sys.argv[2:]))
