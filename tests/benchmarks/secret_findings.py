"""Lists what the secret guard finds, so that its false alarms can be counted.

    python -m tests.benchmarks.secret_findings PATH...

A repository is judged commit by commit, over its last 200. A source archive (`pip download
--no-deps --no-binary NAME NAME`) is judged as if one change had added all of it.
"""

import asyncio
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from engine.change.guards.sensitive import added_by
from engine.gateways.git import Repository
from engine.gateways.secret_scanner import scan
from stores.home import Home

COMMITS = 200


async def in_history(path):
    def git(*args):
        return subprocess.check_output(["git", "-C", path, *args], input="", text=True).splitlines()

    [nothing] = git("hash-object", "-t", "tree", "--stdin")
    history, found = git("rev-list", "--parents", f"-{COMMITS}", "HEAD"), []
    with tempfile.TemporaryDirectory() as home:
        repository = await Repository.open(Home(Path(home)), path)
        for commit, parent, *_ in ([*line.split(), nothing] for line in history):
            added = await added_by(repository, parent, commit)
            found += [f"{commit[:7]}: {each.description}" for each in added]
    return f"{len(history)} commits", found


def in_archive(path):
    files, found = 0, []
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            files += 1
            chunks = iter(partial(archive.extractfile(member).read, 1 << 20), b"")
            found += [
                f"{it.kind} in {member.name}:{it.line}" for it in scan(chunks, member.name, {})
            ]
    return f"{files} files", found


if __name__ == "__main__":
    for path in (Path(name).resolve() for name in sys.argv[1:]):
        size, found = asyncio.run(in_history(path)) if path.is_dir() else in_archive(path)
        print(f"{path.name}: {size}, {len(found)} findings", *found, sep="\n  ", flush=True)
