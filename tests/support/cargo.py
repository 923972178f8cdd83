"""A stand-in for `cargo audit` and `cargo update`, over releases and advisories that a test sets.

Run as a program, this file is that `cargo`.
"""

import json
import os
import sys
import tomllib
from pathlib import Path


def crate(folder="", **locked):
    """The files of a crate that has these versions locked."""
    wanted = "".join(f'{name} = "{version}"\n' for name, version in locked.items())
    manifest = f'[package]\nname = "app"\nversion = "1.0.0"\n\n[dependencies]\n{wanted}'
    return {f"{folder}Cargo.toml": manifest, f"{folder}Cargo.lock": lockfile(locked)}


def lockfile(locked):
    source = 'source = "registry+https://crates.example.com/index"'
    entries = (f'[[package]]\nname = "{n}"\nversion = "{v}"\n{source}\n' for n, v in locked.items())
    return "\n".join(["version = 3\n", *entries])


def locked_in(text):
    return {each["name"]: each["version"] for each in tomllib.loads(text).get("package", [])}


class Cargo:
    def __init__(self, folder, monkeypatch):
        self._state = {"newest": {}, "advisories": [], "down": False}
        self._path = install(folder, "cargo.json", "", monkeypatch)
        install(folder, "cargo", f'exec "{sys.executable}" -IS "{__file__}" "$0" "$@"', monkeypatch)
        self._save()

    def newest(self, **versions):
        """Where `cargo update` takes each."""
        self._state["newest"] |= versions
        self._save()

    def advise(self, id_, package, fixed=None, since="0.0.0", aliases=()):
        self._state["advisories"].append([id_, package, since, fixed, aliases])
        self._save()

    def go_down(self):
        self._state["down"] = True
        self._save()

    def _save(self):
        self._path.write_text(json.dumps(self._state))


def install(folder, name, script, monkeypatch):
    """Put a shell script ahead of any real program of that name."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder / name


def _audit(state, locked):
    def numbers(version):
        return [int(part) for part in version.split(".")]

    if state["down"]:
        sys.exit("error: couldn't fetch advisory database")
    found = [
        {
            "advisory": {"id": id_, "aliases": aliases},
            "versions": {"patched": [f">={fixed}"] if fixed else []},
            "package": {"name": name, "version": locked[name]},
        }
        for id_, name, since, fixed, aliases in state["advisories"]
        if name in locked and numbers(since) <= numbers(locked[name]) < numbers(fixed or "999")
    ]
    print(json.dumps({"vulnerabilities": {"list": found}}))
    sys.exit(bool(found))


def _main(program, verb, *options):
    state, lock = json.loads(Path(f"{program}.json").read_text()), Path("Cargo.lock")
    locked = locked_in(lock.read_text())
    if verb == "audit":
        _audit(state, locked)
    moves = {options[1].partition("@")[0]: options[3]} if options else state["newest"]
    lock.write_text(lockfile({name: moves.get(name, now) for name, now in locked.items()}))


if __name__ == "__main__":
    _main(*sys.argv[1:])
