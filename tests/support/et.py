"""Stands in for Epilogue Tracker's `et`, as the CLI reference of its version 0.9.0 describes it.

Like the real one, it finds its settings in the working directory alone.
"""

import json
import sys
from pathlib import Path

_CLOSES = {"creating": "created", "updating": "created", "created": "created"}
_REMOVES = dict.fromkeys(_CLOSES, "deleting") | {"deleting": "deleted"}


def refuse(error):
    print(json.dumps({"success": False, "error": error}))
    sys.exit(1)


def main(verb, kind, *rest):
    assert rest[-1] == "--json"
    server = Path(Path(".et_env").read_text())
    state = json.loads(server.read_text())
    if verb == "list":
        hidden = () if "--all" in rest else ("deleted", "discarded")
        print(json.dumps([it for it in state[kind] if it.get("state") not in hidden]))
        return
    [entity] = [it for it in state[kind + "s"] if it["id"] == rest[0]]
    after = {"close": _CLOSES, "remove": _REMOVES}[verb].get(entity["state"])
    if entity["id"] == state.get("fails_on") or after is None:
        refuse("The server is unavailable" if after else f"Cannot {verb} it")
    entity["state"] = after
    state.setdefault("changes", []).append(f"{verb} {entity['id']}")
    pending = server.with_suffix(".new")
    pending.write_text(json.dumps(state))
    pending.replace(server)
    print(json.dumps({"success": True, "message": "Done", "data": entity}))


if __name__ == "__main__":
    main(*sys.argv[1:])
