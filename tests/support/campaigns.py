"""Scripting a campaign's agents."""

import json
import shlex

PROOF = {
    "kind": "direct",
    "reason": "It only adds a file.",
    "corrected": {"command": "ls", "exit_code": 0, "log": ".foundry/corrected.log"},
}
DONE = {"decision": "done", "reason": "All of it holds."}


def advance(objective):
    return {"decision": "advance", "objective": objective, "reason": "More to do."}


def writes(name, content):
    return f"mkdir -p .foundry; printf %s {shlex.quote(json.dumps(content))} > .foundry/{name}"


def proved(script='echo done > "$FOUNDRY_WORK_ITEM.txt"'):
    return f"{script}; {writes('proof.json', PROOF)}; echo ok > .foundry/corrected.log"


def says(answer):
    return f"printf '%s\\n' {shlex.quote(json.dumps(answer))}"


def in_turn(*turns):
    """A script for a stage that does the next thing each time it is run, and then the last."""
    scripts = [says(turn) if isinstance(turn, dict) else turn for turn in turns]
    cases = [f"{number}) {script};;" for number, script in enumerate(scripts[:-1], start=1)]
    counted = '$(grep -c "^$FOUNDRY_STAGE " "$scripts/calls")'
    return "\n".join([f"case {counted} in", *cases, f"*) {scripts[-1]};;", "esac"])


def costs(usd):
    return f"""echo '{{"cost_usd": {usd}}}' > "$FOUNDRY_USAGE_FILE\""""


def definition(**fields):
    return {
        "name": "adopt",
        "project": "app",
        "mission": "A new team can adopt the tool.",
        "done_evidence": [{"kind": "review", "statement": "Old files remain readable."}],
        "budget": {"max_cycles": 3},
        "authorized_by": "Owner",
    } | fields
