"""The settings of npm, pnpm, Yarn and Bun, all restated as `.npmrc` would have them."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from engine.gateways.ecosystems.manifests import npm, pnpm_yaml, yarn_lock
from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.addresses import Unavailable
from engine.gateways.ecosystems.registries.waiting import Cutoff, ago
from engine.gateways.ecosystems.tree import Tree, beside
from stores.record import Json

_LINE = re.compile(r"""^\s*([^#;=\s][^=\n]*?)[ \t]*=[ \t]*("[^"]*"|'[^']*'|[^#;\r\n]*)""", re.M)
_YARNRC = re.compile(r'^"?((?:@[^\s:]+:)?registry)"?[ \t]+"?([^"\s]+)', re.M)
_YARN_VARIABLES = {
    "npmRegistryServer": "YARN_NPM_REGISTRY_SERVER",
    "npmAuthToken": "YARN_NPM_AUTH_TOKEN",
    "npmAuthIdent": "YARN_NPM_AUTH_IDENT",
    "npmMinimalAgeGate": "YARN_NPM_MINIMAL_AGE_GATE",
}
_YARN_WAITS_BY_DEFAULT_FROM = 10  # The format of its lockfile.


@dataclass(frozen=True)
class NpmSettings:
    config: Mapping[str, str] = field(repr=False)
    cutoffs: Mapping[str, Cutoff | None]
    """By scope, and under the empty name for the rest."""
    exempt: Sequence[str]
    """From the cutoff. Each is a glob of names, which may be followed by `@` and a range."""


def settings_for(tree: Tree, manifest: str) -> NpmSettings:
    lockfile = next(it for it in npm.LOCKFILES if beside(manifest, it) in tree.files)
    if lockfile == "yarn.lock" and not yarn_lock.is_classic(tree.text(beside(manifest, lockfile))):
        return _of_current_yarn(tree, manifest)
    *files, given = layers = _npm_layers(tree, manifest)
    match lockfile:
        case "bun.lock":
            return _of_bun(tree, manifest, _merged(files), given)
        case "pnpm-lock.yaml":
            return _of_pnpm(tree, manifest, _merged(files), given)
        case "yarn.lock":
            texts = [addresses.text_of(Path.home() / ".yarnrc")]
            texts += reversed(list(map(tree.text, tree.above(manifest, ".yarnrc"))))
            own = dict(_YARNRC.findall("\n".join(texts)))
            return NpmSettings(_merged([own, *files, _variables("yarn_"), given]), {}, ())
    exempt = _listed(_merged(layers), "min-release-age-exclude")
    return NpmSettings(_merged(layers), _cutoffs(_npm_cutoff(layers), needs_dates=False), exempt)


def _npm_layers(tree: Tree, manifest: str) -> list[dict[str, str]]:
    """The weakest first, and the environment last."""
    given = _variables("npm_config_")
    of_user = Path(given.get("userconfig", "~/.npmrc")).expanduser()
    texts = [addresses.text_of(of_user), tree.text(beside(manifest, ".npmrc"))]
    layers = [*map(_npmrc, texts), given]
    config, node = _merged(layers), Path(shutil.which("node") or os.devnull).resolve()
    prefix = config.get("prefix") or node.parent.parent
    of_host = Path(config.get("globalconfig") or f"{prefix}/etc/npmrc").expanduser()
    return [_npmrc(addresses.text_of(of_host)), *layers]


def _npm_cutoff(layers: Sequence[Mapping[str, str]]) -> datetime | None:
    """The strongest layer that has either setting decides, and there a date beats an age."""
    for layer in reversed(layers):
        if (before := layer.get("before") or "null") != "null":
            try:
                moment = datetime.fromisoformat(before)
            except ValueError:
                raise Unavailable(f"npm's before is '{before}', which is no ISO date") from None
            # JavaScript takes a bare date for UTC, and a bare time of day for local.
            return moment.astimezone() if ":" in before else moment.replace(tzinfo=UTC)
        if (age := layer.get("min-release-age") or "null") != "null":
            return ago("min-release-age", age, "d")
    return None


def _of_pnpm(tree: Tree, manifest: str, files: Json, given: Json) -> NpmSettings:
    own = pnpm_yaml.settings(tree.text(beside(manifest, "pnpm-workspace.yaml")))
    config = files | given
    age = own.get("minimumReleaseAge") or config.get("minimum-release-age") or 0
    exempt = own.get("minimumReleaseAgeExclude") or _listed(config, "minimum-release-age-exclude")
    return NpmSettings(config, _cutoffs(ago("minimumReleaseAge", age, "m")), exempt)


def _of_bun(tree: Tree, manifest: str, files: Json, given: Json) -> NpmSettings:
    of_user = addresses.toml_of(Path("~/.bunfig.toml").expanduser())
    tables = [it.get("install", {}) for it in (of_user, tree.toml(beside(manifest, "bunfig.toml")))]
    install = _merged(tables)
    return NpmSettings(
        _merged([files, *map(_bunfig, tables), given]),
        _cutoffs(ago("minimumReleaseAge", install.get("minimumReleaseAge", 0), "s"), False),
        install.get("minimumReleaseAgeExcludes", []),
    )


def _of_current_yarn(tree: Tree, manifest: str) -> NpmSettings:
    """It pays no heed to `.npmrc`."""
    texts = [addresses.text_of(Path.home() / ".yarnrc.yml")]
    texts += reversed(list(map(tree.text, tree.above(manifest, ".yarnrc.yml"))))
    layers = list(map(pnpm_yaml.settings, texts))
    given = {key: addresses.setting(name) for key, name in _YARN_VARIABLES.items()}
    own = _merged([*layers, {key: value for key, value in given.items() if value}])
    scopes = _merged([layer.get("npmScopes", {}) for layer in layers])
    registries = _merged([layer.get("npmRegistries", {}) for layer in layers])
    main = _expanded(own.get("npmRegistryServer", "")) or addresses.public_root("npm")
    config = {"registry": main, **dict(_yarn_login(main, own))}
    for url, entry in registries.items():
        config.update(_yarn_login(url, entry))
    for scope, entry in scopes.items():
        config[f"@{scope}:registry"] = url = _expanded(entry.get("npmRegistryServer", "")) or main
        config.update(_yarn_login(url, entry))
    lock_format = yarn_lock.format_of(tree.text(beside(manifest, "yarn.lock")))
    usual = {"npmMinimalAgeGate": "1d" if lock_format >= _YARN_WAITS_BY_DEFAULT_FROM else "0"}
    moments = {
        scope: ago("npmMinimalAgeGate", _expanded(entry["npmMinimalAgeGate"]), "m")
        for scope, entry in [("", usual | own), *((f"@{it}", scopes[it]) for it in scopes)]
        if "npmMinimalAgeGate" in entry
    }
    cutoffs = {scope: Cutoff(moment) if moment else None for scope, moment in moments.items()}
    exempt = [it for layer in layers for it in layer.get("npmPreapprovedPackages", [])]
    return NpmSettings(config, cutoffs, exempt)


def _yarn_login(url: str, entry: Json) -> Iterator[tuple[str, str]]:
    if token := _expanded(entry.get("npmAuthToken", "")):
        yield f"{_place(url)}:_authToken", token
    if ident := _expanded(entry.get("npmAuthIdent", "")):
        login = addresses.basic(*ident.split(":", 1)) if ":" in ident else ident
        yield f"{_place(url)}:_auth", str(login).removeprefix("Basic ")


def _bunfig(install: Json) -> dict[str, str]:
    config: dict[str, str] = {}
    scopes = {f"@{s.lstrip('@')}:registry": to for s, to in install.get("scopes", {}).items()}
    for key, stated in {"registry": install.get("registry", {}), **scopes}.items():
        stated = {"url": stated} if isinstance(stated, str) else stated
        entry = {name: os.path.expandvars(value) for name, value in stated.items()}
        if url := entry.get("url"):
            login = addresses.basic(entry.get("username"), entry.get("password")) or ""
            config |= {key: url, f"{_place(url)}:_auth": login.removeprefix("Basic ")}
            config |= {f"{_place(url)}:_authToken": entry.get("token", "")}
    return {key: value for key, value in config.items() if value}


def _npmrc(text: str) -> dict[str, str]:
    """The values of a list, which is written `key[]=value`, are joined by commas."""
    config: dict[str, str] = {}
    for stated, quoted in _LINE.findall(text):
        key, value = _expanded(stated).strip("\"'"), _expanded(quoted.strip().strip("\"'"))
        if key.endswith("[]"):
            key, value = key[:-2], f"{config.get(key[:-2], '')},{value}"
        config[key] = value
    return config


def _variables(prefix: str) -> dict[str, str]:
    given = {
        name[len(prefix) :]: value
        for name, value in os.environ.items()
        if name.lower().startswith(prefix) and value
    }
    return {
        key if key.startswith("//") else re.sub(r"(?<=\w)_", "-", key.lower()): value
        for key, value in given.items()
    }


def _cutoffs(moment: datetime | None, needs_dates: bool = True) -> dict[str, Cutoff]:
    return {"": Cutoff(moment, needs_dates)} if moment else {}


def _listed(config: Mapping[str, str], key: str) -> list[str]:
    return list(filter(None, map(str.strip, config.get(key, "").split(","))))


def _merged(layers: Sequence[Json]) -> Json:
    return {key: value for layer in layers for key, value in layer.items()}


def _place(url: str) -> str:
    return f"//{addresses.host_of(url)}{urlsplit(url).path}"


def _expanded(text: str) -> str:
    """`${NAME}`, with npm's `?` or Yarn's `:-otherwise`."""
    return re.sub(
        r"\$\{(\w+)(?:\?|:?-([^}]*))?\}", lambda it: os.environ.get(it[1]) or it[2] or "", text
    )
