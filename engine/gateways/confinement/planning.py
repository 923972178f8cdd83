"""From what is allowed to every path and variable that one command gets."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from engine.gateways.agents.caches import cache_variables
from engine.gateways.confinement import credentials, submodules
from engine.gateways.confinement.git_view import GitView
from engine.gateways.confinement.layout import Confinement, Layout, Mount, is_inside
from engine.gateways.confinement.toolchains import hook_store, toolchains
from engine.gateways.environment import child_environment
from stores.record import Record

_DOWNLOADS = (
    *(".cargo/registry", ".cargo/git", ".gradle/caches", ".gradle/wrapper"),
    *(".m2/repository", ".hex/packages"),
)
"""Of tools that keep settings beside them. Kept too, one gate could set another's."""
_SHARED_BY_ALL = ("/tmp", "/var/tmp", "/run", "/var/run")


class Allowance(Record):
    directory: Path
    """Where the work is."""
    read_only: bool = False
    git_dir: Path | None = None
    """The one that the directory is a worktree of."""
    temp: Path | None = None
    cache: Path
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    private: tuple[Path, ...] = ()
    """Foundry's home and the owner's checkouts. They are hidden wherever they are."""
    variables: tuple[str, ...] = ()
    """The names of those in Foundry's environment that it gets."""
    network: bool = False


def lay_out(
    allowed: Allowance,
    confinement: Confinement,
    folder: Path,
    cwd: Path,
    variables: Mapping[str, str],
) -> Layout:
    """Blocking. Fills `folder` with what stands in for the owner's home and git folder."""
    outside, home, cache = child_environment(), folder / "home", allowed.cache
    for made in (home, folder / "tmp"):
        made.mkdir(mode=0o700)
    directory, temp = allowed.directory.resolve(), allowed.temp or folder / "tmp"
    own = [Mount(directory, directory, not allowed.read_only), Mount.in_place(temp, writable=True)]
    if not is_inside(cache, [temp]):  # In there it may have been made a link.
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        own.append(Mount.in_place(cache, writable=True))
    private = [path.resolve() for path in allowed.private]
    tools = _tools(confinement.system, outside, private)
    granted = _granted(allowed, [it.target for it in own])
    shown = [*(it for it in tools if not is_inside(it.target, _targets(granted))), *granted]
    shown = [it for it in shown if not _is_a_link_in_sight(it.target, shown, private)]
    stand_ins = _stand_in_home(home, cache, shown, confinement.can_mount)
    if allowed.git_dir:
        view = GitView(directory, allowed.git_dir)
        stand_ins += view.stand_in(folder) if confinement.can_mount else view.read_only()
        stand_ins += submodules.pinned(directory, view.admin, writable=not allowed.read_only)
        (home / ".gitconfig").write_bytes(os.fsencode(view.identity))
    hidden = _hidden(private, [*shown, own[0]], [*own, *stand_ins], _targets(granted))
    for number, (path, cleaned) in enumerate(_settings_with_logins(outside, tools, granted)):
        if confinement.can_mount:
            (copy := folder / f"settings-{number}").write_text(cleaned)
            stand_ins.append(Mount(path, copy))
        else:
            hidden[path] = False
    mounts = {it.target: it for it in (*stand_ins, *shown, *own)}
    return Layout(
        mounts=sorted(mounts.values(), key=lambda it: len(it.target.parts)),
        hidden={path: is_folder for path, is_folder in hidden.items() if path not in mounts},
        cwd=cwd.resolve(),
        home=home,
        variables={
            **credentials.harmless_variables(outside, on_this_host=bool(confinement.system)),
            **cache_variables(cache),
            **(hook_store(outside) if confinement.system else {}),
            "HOME": str(_owners_home() if confinement.can_mount else home),
            "TMPDIR": str(temp),
            "GIT_CONFIG_NOSYSTEM": "1",
            **{name: os.environ[name] for name in allowed.variables if name in os.environ},
            **variables,
        },
        network=allowed.network,
        name=folder.name,
    )


def in_sight(allowed: Allowance, confinement: Confinement) -> list[Path]:
    """Of the host, apart from the work's own folders."""
    private = [path.resolve() for path in allowed.private]
    tools = _tools(confinement.system, child_environment(), private)
    return _targets([*tools, *_granted(allowed, ())])


def _owners_home() -> Path:
    """A service's account may have the root for one."""
    return Path.home() if Path.home().name else Path("/home/sandbox")


def _targets(mounts: Iterable[Mount]) -> list[Path]:
    return [it.target for it in mounts]


def _tools(
    system: Sequence[Path] | None, outside: Mapping[str, str], private: list[Path]
) -> list[Mount]:
    """A folder on the PATH that holds more than programs, such as the home itself, is left out."""
    if system is None:
        return []
    home = Path.home().resolve()
    roomy = [home, *private, *map(Path, (*_SHARED_BY_ALL, tempfile.gettempdir()))]
    checkouts = [path for path in private if not is_inside(home, [path])]
    certificates = (Path(outside.get(name, "")) for name in credentials.CERTIFICATES)
    found = [*toolchains(outside, system, checkouts), *filter(Path.is_absolute, certificates)]
    too_wide = {folder for it in roomy for folder in (it, *it.parents)}
    return _outermost([*system, *(it for it in found if it.resolve() not in too_wide)])


def _outermost(paths: Iterable[Path]) -> list[Mount]:
    """A link is shown under both its names."""
    there = (path for path in paths if os.path.exists(path))
    names = {name: real for path in there for real in [path.resolve()] for name in (path, real)}
    mounts: list[Mount] = []
    for name in sorted(names, key=lambda path: len(path.parts)):
        if not is_inside(name, _targets(mounts)):
            mounts.append(Mount(name, names[name]))
    return mounts


def _granted(allowed: Allowance, own: Sequence[Path]) -> list[Mount]:
    """A path inside a writable one may have been made a link, so it is never looked at."""

    def is_safe(path: Path) -> bool:
        return not is_inside(path, own) and not is_inside(path.parent, allowed.writable)

    writable = _outermost(filter(is_safe, allowed.writable))
    readable = (it for path in filter(is_safe, allowed.readable) for it in _outermost([path]))
    return [*readable, *(Mount(it.target, it.source, writable=True) for it in writable)]


def _is_a_link_in_sight(path: Path, shown: Sequence[Mount], private: Sequence[Path]) -> bool:
    """Nothing can be mounted on one, nor need be: what it leads to is shown under its own name."""
    if not path.is_symlink():
        return False
    covers = [it for it in (*private, Path.home()) if is_inside(path, [it])]
    around = (it for it in _targets(shown) if is_inside(path.parent, [it]))
    return any(all(is_inside(folder, [cover]) for cover in covers) for folder in around)


def _stand_in_home(home: Path, cache: Path, shown: Sequence[Mount], can_mount: bool) -> list[Mount]:
    owners, seen = _owners_home(), _targets(shown)
    for name in credentials.PACKAGE_SETTINGS:
        if (text := credentials.text_of(owners / name)) and not is_inside(owners / name, seen):
            _with_parent(home / name).write_text(credentials.without_secrets(text))
    for name in _DOWNLOADS:
        usual = [owners / name]
        if not any(is_inside(path, usual) for path in (*seen, cache)):
            kept = cache / name.lstrip(".").replace("/", "-")
            if not cache.is_symlink():
                with suppress(OSError):
                    kept.mkdir(parents=True)
            _with_parent(home / name).symlink_to(kept)
    if can_mount:
        return [Mount(owners, home, writable=True)]
    for path in (it.target for it in _outermost(seen) if is_inside(it.target, [owners])):
        if not os.path.lexists(link := _with_parent(home / path.relative_to(owners))):
            link.symlink_to(path)
    return [Mount(home, home, writable=True)]


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _hidden(
    private: Sequence[Path], shown: Sequence[Mount], ours: Sequence[Mount], named: Sequence[Path]
) -> dict[Path, bool]:
    """What is secret and would be in sight, by each path that leads to it."""
    sources, hidden = [it.source for it in shown], {}
    secret = [*private, Path.home().resolve(), *credentials.logins()]
    for place in (*secret, *credentials.listening_sockets()):
        if os.path.exists(place) and is_inside(place, sources) and place not in named:
            for mount in (it for it in shown if is_inside(place.parent, [it.source])):
                if not place.is_symlink():
                    hidden[mount.target / place.relative_to(mount.source)] = place.is_dir()
    # These are there only to hold a mount. Covered, a write to one fails instead of vanishing.
    for place in private:
        holds_a_mount = any(is_inside(it.target.parent, [place]) for it in ours)
        if holds_a_mount and not is_inside(place, [*named, *(it.source for it in ours)]):
            hidden.setdefault(place, True)
    return hidden


def _settings_with_logins(
    outside: Mapping[str, str], tools: Sequence[Mount], granted: Sequence[Mount]
) -> Iterator[tuple[Path, str]]:
    """Package settings that are in sight, each with what it may say."""
    in_home = map(Path.home().joinpath, credentials.PACKAGE_SETTINGS)
    seen, named = _targets([*tools, *granted]), _targets(granted)
    for path in dict.fromkeys([*credentials.shared_settings(outside), *in_home]):
        if (
            os.path.isfile(path)
            and path not in named
            and is_inside(path, seen)
            and not path.is_symlink()
        ):
            text = credentials.text_of(path) or ""
            if (cleaned := credentials.without_secrets(text)) != text:
                yield path, cleaned
    if (system := Path("/etc/gitconfig")).is_file() and is_inside(system, seen):
        yield system.resolve(), ""
