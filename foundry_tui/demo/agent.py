"""The demo's scripted agent. It calls no model: it plays back edits chosen by the objective.

It is run as a file, through the same protocol as any other program that acts as an agent.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Scene:
    project: str
    objective: str
    edits: tuple[tuple[str, str, str], ...]
    """A file, the text to replace in it (empty to append), and its replacement."""
    review: dict[str, object] = field(default_factory=lambda: {"verdict": "complete"})
    second_try: tuple[tuple[str, str, str], ...] = ()
    """The edits when the work is resumed or answered, after which the review passes."""
    seconds: float = 0.5
    repair: tuple[str, tuple[tuple[str, str, str], ...]] | None = None
    """What a red gate prints, and the edits when a prompt quotes that."""


def _test(name: str, assertion: str) -> str:
    return f"\n    def test_{name}(self):\n        self.assertEqual({assertion})\n"


LANDS = Scene(
    "portal",
    "Show the reason for a delay",
    (
        ("status.py", '"Delayed"', "f\"Delayed: {delivery['reason']}\""),
        (
            "test_status.py",
            "",
            _test("reason", 'describe({"late": True, "reason": "snow"}), "Delayed: snow"')
            + _test("no_reason", 'describe({"late": True}), "Delayed"'),
        ),
    ),
    repair=(
        "KeyError: 'reason'",
        (
            (
                "status.py",
                "    return f",
                '    if delivery["late"] and "reason" not in delivery:\n'
                '        return "Delayed"\n'
                "    return f",
            ),
        ),
    ),
)
IS_PRESERVED = Scene(
    "parcel-cli",
    "Skip empty import records",
    (
        ("importer.py", "break", "continue"),
        ("test_importer.py", "", _test("empty", 'len(read_records("A,1\\n\\nB,2")), 2')),
    ),
    {
        "verdict": "defect",
        "summary": "Empty lines are skipped and tested. Lines of whitespace are not.",
        "diagnosis": "A line of only spaces still stops the import with a ValueError.",
        "findings": [{"file": "importer.py", "line": 5, "text": "A line of spaces is not empty."}],
    },
    second_try=(
        ("importer.py", "if not line:", "if not line.strip():"),
        ("test_importer.py", "", _test("spaces", 'len(read_records("A,1\\n  \\nB,2")), 2')),
    ),
)
ASKS = Scene(
    "config-kit",
    "Read settings from JSON",
    (
        (
            "config.py",
            "",
            "\n\ndef load_json(text):\n    import json\n\n    return json.loads(text)\n",
        ),
    ),
    {
        "verdict": "blocked_on_decision",
        "summary": "JSON loads correctly, but existing users have only 1.x files.",
        "finding": "Must the 1.x format stay readable?",
        "options": ["Keep it for one more release", "Drop it and print how to migrate"],
    },
    second_try=(("README.md", "", "\nSettings are now read from JSON with `load_json`.\n"),),
)
TAKES_A_WHILE = Scene(
    "portal",
    "Say when a delivery is out with the driver",
    (
        (
            "status.py",
            "def describe(delivery):\n",
            "def describe(delivery):\n"
            '    if delivery.get("on_van"):\n        return "Out for delivery"\n',
        ),
        ("test_status.py", "", _test("on_van", 'describe({"on_van": True}), "Out for delivery"')),
    ),
    seconds=45,
)
WAITS = Scene(
    "portal", "Document the status line", (("README.md", "", "\nCall `describe(delivery)`.\n"),)
)
ASKS_LATER = Scene(
    "parcel-cli",
    "Reject weights that cannot be right",
    (
        (
            "importer.py",
            "        records.append(",
            "        if int(weight) < 0:\n"
            '            raise ValueError(f"{number} has a negative weight")\n'
            "        records.append(",
        ),
    ),
    {
        "verdict": "blocked_on_decision",
        "summary": "Negative weights are now refused. The objective does not say what 0 means.",
        "finding": "Is a weight of zero an error?",
        "options": ["Yes, refuse the file", "No, it means not weighed yet"],
    },
    second_try=(("README.md", "", "\nNegative weights are refused.\n"),),
    seconds=20,
)
MISSION = "A new team can adopt config-kit without asking for help."
CYCLES = (
    Scene(
        "config-kit",
        "Add a checker that names the line of each mistake",
        (
            (
                "check.py",
                "",
                "def mistakes(text):\n"
                "    for number, line in enumerate(text.splitlines(), start=1):\n"
                '        if line.strip() and "=" not in line:\n'
                '            yield f"line {number} has no ="\n',
            ),
        ),
    ),
    Scene(
        "config-kit",
        "Find keys that are set twice",
        (
            (
                "check.py",
                "",
                "\n\ndef repeats(text):\n"
                '    keys = [line.split("=")[0].strip() for line in text.splitlines()]\n'
                "    return {key for key in keys if key and keys.count(key) > 1}\n",
            ),
        ),
        {
            "verdict": "blocked_on_decision",
            "summary": "Repeated keys are found. Some existing files may rely on them.",
            "finding": "Is a repeated key an error?",
            "options": ["Yes, refuse the file", "No, warn and keep the last value"],
        },
    ),
    Scene(
        "config-kit",
        "Write the adoption guide",
        (("ADOPTING.md", "", "Run `mistakes` and `repeats` from check.py over your files.\n"),),
    ),
)
_REASONS = (
    "A bad line fails with a bare ValueError, which a newcomer cannot act on.",
    "Mistakes now name their line. A key that is set twice still passes in silence.",
    "The owner has ruled on repeated keys. Only the guide is missing.",
)
MEMBERS = {
    "send-fragile": Scene(
        "depot",
        "Pass on whether a parcel is fragile",
        (("booking.py", '["to"]}', '["to"], "fragile": booking.get("fragile", False)}'),),
    ),
    "print-fragile": Scene(
        "labels",
        "Print FRAGILE on the label of a fragile parcel",
        (("label.py", '["to"]', '["to"] + " FRAGILE" * record.get("fragile", False)'),),
    ),
}
_SHARED_QUESTION = {
    "decision": "escalate",
    "reason": "The depot and the printer must agree on this.",
    "question": "What about parcels that are booked already?",
    "choices": ["Leave them unmarked", "Mark them when they are next scanned"],
}
_IMPROVISED = "Note the mission in NOTES.md"
_SCRIPTED_USD = {"steering": 0.04, "formation": 0.06, "execution": 0.74, "review": 0.21}
OVERNIGHT = (LANDS, IS_PRESERVED, ASKS)
THIS_MORNING = (TAKES_A_WHILE, ASKS_LATER, WAITS)
SCENES = (*OVERNIGHT, *THIS_MORNING, *CYCLES, *MEMBERS.values())


def main() -> None:
    prompt = sys.stdin.read()
    objective = prompt.partition("# Objective\n\n")[2].partition("\n\n# ")[0].strip()
    improvised = Scene("", objective, (("NOTES.md", "", f"- {objective}\n"),), seconds=3)
    scene = next((scene for scene in SCENES if scene.objective == objective), improvised)
    edited = Path(scene.second_try[0][0]).read_text() if scene.second_try else ""
    stage = os.environ["FOUNDRY_STAGE"]
    if stage == "steering":
        packet = json.loads(prompt.partition("```json\n")[2].partition("\n```")[0])
        print(json.dumps({"action": _steer(packet)}))
    elif stage == "formation":
        print(json.dumps(_decision(prompt)))
    elif stage == "review":
        mended = bool(scene.second_try) and scene.second_try[0][2] in edited
        print("Scripted reviewer: reading the diff against the objective.")
        review = {"verdict": "complete"} if mended else scene.review
        print(json.dumps({"summary": "A scripted verdict, for the demo.", **review}))
    elif stage == "answer":
        files = [line[6:] for line in prompt.split("\n") if line.startswith("+++ b/")]
        print(f"A scripted answer, for the demo: this changes {', '.join(files) or 'nothing yet'}.")
    elif stage == "execution" and scene.repair and scene.repair[0] in prompt:
        print(f"The gate's output says {scene.repair[0]}. Mending that.")
        _play(scene.repair[1], scene.seconds)
    elif stage == "execution":
        resumed = "already holds an earlier attempt" in prompt and scene not in CYCLES
        _play(scene.second_try or improvised.edits if resumed else scene.edits, scene.seconds)
        if "proof.json" in prompt:
            _prove()
    usage = {"cost_usd": _SCRIPTED_USD.get(stage, 0)}
    Path(os.environ["FOUNDRY_USAGE_FILE"]).write_text(json.dumps(usage))


def _steer(packet: dict[str, Any]) -> dict[str, object]:
    options = packet["eligibility"]
    if options["eligible"]:
        return {"decision": "advance", "member": packet["pinned_member"] or options["eligible"][0]}
    if set(options["blocked"].values()) != {"completed"}:
        return {"decision": "wait", "reason": "No member can advance just now."}
    evidence = ["A scripted review, for the demo."]
    reviews = [
        {"statement": statement, "affirmed": True, "evidence": evidence}
        for statement in packet["review_statements"]
    ]
    return {"decision": "done", "reviews": reviews}


def _decision(prompt: str) -> Mapping[str, object]:
    """The prompt lists the objectives so far, so the next is the first that it lacks."""
    scripted = [(scene.objective, reason) for scene, reason in zip(CYCLES, _REASONS, strict=True)]
    plan = scripted if MISSION in prompt else [(_IMPROVISED, "A scripted step, for the demo.")]
    if member := MEMBERS.get(prompt.split('"')[1]):
        if "# OWNER DECISIONS" not in prompt:
            return _SHARED_QUESTION
        plan = [(member.objective, "The owner has ruled, so this side can change.")]
    for objective, reason in plan:
        if objective not in prompt:
            return {"decision": "advance", "objective": objective, "reason": reason}
    return {"decision": "done", "reason": "Every scripted step has been taken."}


def _prove() -> None:
    command, log = [sys.executable, "-m", "unittest"], Path(".foundry/corrected.log")
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as output:
        code = subprocess.run(command, stdout=output, stderr=output, check=False).returncode
    corrected = {"command": "python -m unittest", "exit_code": code, "log": str(log)}
    proof = {"kind": "direct", "reason": "It only adds to the project.", "corrected": corrected}
    Path(".foundry/proof.json").write_text(json.dumps(proof))


def _play(edits: tuple[tuple[str, str, str], ...], seconds: float) -> None:
    print("Scripted agent: no model is called, and its costs are made up.", flush=True)
    for name, old, new in edits:
        path = Path(name)
        for line in (f"Reading {name}.", f"Editing {name}:\n{new.strip()}"):
            print(line, flush=True)
            time.sleep(seconds / (2 * len(edits)))
        text = path.read_text() if path.exists() else ""
        path.write_text(text.replace(old, new, 1) if old else text + new)
    print(f"Changed {', '.join(name for name, _, _ in edits)}.")


if __name__ == "__main__":
    main()
