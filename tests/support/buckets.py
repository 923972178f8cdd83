"""Folders of units, and an agent that treats each unit in its own way."""

import json
import re
import shlex

from tests.support.world import COMPLETE

_WHICH_UNIT = (
    'unit=$(grep -o "UNIT-[0-9]*" "$scripts/$FOUNDRY_WORK_ITEM.$FOUNDRY_STAGE.prompt" | head -1)'
)
WRITES_ITS_FILE = 'echo done > "$unit.txt"'


def unit_text(id_, status="open", keys="", criteria="- It greets the reader"):
    return (
        f"---\nid: {id_}\ntitle: Greet in café {id_[-2:]}\nstatus: {status}  # Foundry's\n"
        f"updated: 2027-01-05\nowner: Ada\n{keys}---\n\nThe status: open question is settled.\n\n"
        f"## Acceptance Criteria\n\n{criteria}\n\n## Notes\n\nNone.\n"
    )


def write_units(folder, count, **keys):
    """`keys` adds front matter to a unit, as in `u2="depends_on: UNIT-01\\n"`."""
    folder.mkdir(exist_ok=True)
    for number in range(1, count + 1):
        id_ = f"UNIT-{number:02}"
        (folder / f"{id_}.md").write_text(unit_text(id_, keys=keys.get(f"u{number}", "")))
    return folder


def statuses(folder):
    texts = (path.read_bytes().decode() for path in sorted(folder.glob("*.md")))
    return [re.search(r"status: (\S+)", text)[1] for text in texts]


def script_units(world, executions=None, reviews=None):
    """By the unit's number. The rest write a file, and pass their review."""

    def by_unit(scripts, otherwise):
        def shell(it):
            return f"echo {shlex.quote(json.dumps(it))}" if isinstance(it, dict) else it

        cases = [f"UNIT-{number:02}) {shell(it)} ;;" for number, it in (scripts or {}).items()]
        return "\n".join(
            [_WHICH_UNIT, "case $unit in", *cases, f"*) {shell(otherwise)} ;;", "esac"]
        )

    world.agent(by_unit(executions, WRITES_ITS_FILE), by_unit(reviews, COMPLETE))
