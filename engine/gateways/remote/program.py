"""The worker's program. It is this very code, sent once for each version and checked by its hash.

A job's specification holds none of it, nor anything about the command: only `WAIT`.
"""

import hashlib
import json
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stores.settings.hosts import Pool

_ROOT = Path(__file__).parents[3]
_CONFINEMENT = (
    *("abstract_sockets", "bubblewrap", "container", "credentials", "git_view", "layout"),
    *("macos", "planning", "sandbox", "submodules", "toolchains"),
)
_MODULES = (
    *(f"engine/gateways/remote/{name}" for name in ("frames", "trees")),
    *(f"engine/gateways/remote/worker/{name}" for name in ("checkout", "disk", "holder")),
    *(f"engine/gateways/remote/worker/{name}" for name in ("link", "settling")),
    *(f"engine/gateways/confinement/{name}" for name in _CONFINEMENT),
    *(f"engine/gateways/{name}" for name in ("agents/caches", "agents/codex_config")),
    *(f"engine/gateways/{name}" for name in ("environment", "git/config", "manifest", "probing")),
    *(f"engine/gateways/processes/{name}" for name in ("order", "wrapper")),
    *(f"stores/{name}" for name in ("disk/api_keys", "disk/files", "errors", "formats/limits")),
    *(f"stores/{name}" for name in ("home", "settings/forge_kind", "text")),
)
"""With no `__init__`, so each imports only what it names: these and the standard library."""
_STAND_INS = {"stores/record": "engine/gateways/remote/worker/record"}

WAIT = """
import json, os, time
start = os.path.join(os.environ["NOMAD_TASK_DIR"], "start.json")
for _ in range(86400 * 20):
    if os.path.exists(start):
        command = json.load(open(start))
        os.execv(command[0], command)
    time.sleep(0.05)
"""
_LINK = """
import hashlib, json, os, pathlib, sys, tempfile, zlib
def say(kind, **fields):
    print(json.dumps(dict(fields, kind=kind, size=0)), flush=True)
if sys.version_info < (3, 11):
    sys.exit(say("unfit", why="it has Python %d.%d, and needs 3.11" % sys.version_info[:2]))
root, name, size = pathlib.Path(sys.argv[1]).expanduser().resolve(), sys.argv[2], int(sys.argv[3])
program = root / "programs" / name
if not program.is_dir():
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        program.parent.mkdir(exist_ok=True)
        draft = pathlib.Path(tempfile.mkdtemp(dir=program.parent))
    except OSError as error:
        sys.exit(say("unfit", why=str(error)))
    say("bare")
    while sys.stdin.buffer.read(1).isspace():
        continue
    packed = sys.stdin.buffer.read(size)
    if not hashlib.sha256(packed).hexdigest().startswith(name):
        sys.exit("the program did not arrive whole")
    for path, text in json.loads(zlib.decompress(packed)).items():
        (draft / path).parent.mkdir(parents=True, exist_ok=True)
        with open(draft / path, "w") as file:
            print(text, end="", file=file, flush=True)
            os.fsync(file)
    try:
        draft.rename(program)
    except OSError:
        pass  # Another link was first.
sys.path.insert(0, str(program))
from engine.gateways.remote.worker.link import main
say("ready")
main(root, program)
"""


@dataclass(frozen=True)
class Program:
    packed: bytes

    def link(self, pool: Pool) -> list[str]:
        """The command that asks for the program, if the worker lacks it, and then runs its link."""
        name = hashlib.sha256(self.packed).hexdigest()[:32]
        return [*python(pool), _LINK, pool.directory, name, str(len(self.packed))]


def python(pool: Pool) -> list[str]:
    return [pool.python, "-I", "-S", "-X", "utf8", "-c"]


@cache
def program() -> Program:
    sources = {name: name for name in _MODULES} | _STAND_INS
    texts = {f"{name}.py": (_ROOT / f"{it}.py").read_text("utf-8") for name, it in sources.items()}
    return Program(zlib.compress(json.dumps(texts).encode()))
