"""`maven-metadata.xml`, from the repositories that the build and the user name."""

import asyncio
import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from packageurl.contrib.purl2url import DEFAULT_MAVEN_REPOSITORY

from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.manifests.gradle import OTHER_FILES as BUILD_FILES
from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.addresses import NotListed, Unavailable
from engine.gateways.ecosystems.registries.lookups import Lookups, Release
from engine.gateways.ecosystems.tree import Tree
from engine.gateways.environment import Variable

_VARIABLE = Variable.MAVEN_REPOSITORIES
_NOWHERE = (
    "no repository that Foundry knows lists it; if it comes from google() or"
    f" gradlePluginPortal(), add that address to {_VARIABLE}"
)
_DECLARED = re.compile(
    r"""\bmaven\s*[({](?:[^{}"']|"[^":]*"|'[^':]*')*["'](https?://[^"'$]+)["']"""
)
_COMMENT = re.compile(r"^\s*//.*", re.MULTILINE)


class MavenRepositories:
    def __init__(self, tree: Tree, manifest: str) -> None:
        home = addresses.user_folder("GRADLE_USER_HOME", "~/.gradle")
        scripts = sorted([*home.glob("init.gradle*"), *home.glob("init.d/*.gradle*")])
        of_user = _DECLARED.findall(_COMMENT.sub("", "\n".join(map(addresses.text_of, scripts))))
        files = (path for name in BUILD_FILES for path in tree.above(manifest, name))
        build = _COMMENT.sub("", "\n".join(map(tree.text, files)))
        given = addresses.setting(_VARIABLE).replace(",", " ").split()
        of_build = _DECLARED.findall(build)
        mirrors = dict(_mirrors(Path("~/.m2/settings.xml").expanduser()))
        # A build with repositories of its own only does not have its packages' names sent out.
        unmirrored = not mirrors and ("mavenCentral" in build or not (given or of_user or of_build))
        central = [DEFAULT_MAVEN_REPOSITORY] if unmirrored else []
        self._logins = {
            url: mirrors.get(url) for url in [*given, *of_user, *mirrors, *of_build, *central]
        }

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        """What shares a version can only move to one that all of it has."""
        asked = (self._versions(each, dependency.locked, lookups) for each in dependency.artifacts)
        answers = await asyncio.gather(*asked, return_exceptions=True)
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        listed = [answer for answer in answers if isinstance(answer, set) and answer]
        if not listed:
            raise Unavailable(_NOWHERE)
        return [Release(version=version) for version in sorted(set.intersection(*listed))]

    async def _versions(self, artifact: str, locked: str, lookups: Lookups) -> set[str]:
        """From the first repository that has the locked one."""
        group, _, name = artifact.partition(":")
        path, failures = f"{group.replace('.', '/')}/{name}/maven-metadata.xml", []
        for root, login in self._logins.items():
            try:
                found = await lookups.get(addresses.joined(root, path), _parse, login)
            except NotListed:
                continue
            except Unavailable as failure:
                failures.append(failure)
            else:
                if locked in (versions := {release.version for release in found}):
                    return versions
        if failures:
            raise failures[0]
        return set()


def _mirrors(settings: Path) -> Iterator[tuple[str, str | None]]:
    text = re.sub(r"\$\{env\.(\w+)\}", lambda m: os.getenv(m[1], ""), addresses.text_of(settings))
    try:
        root = ElementTree.fromstring(text.strip() or "<settings/>")
    except ElementTree.ParseError as error:
        raise Unavailable(f"{settings} cannot be read: {error}") from None

    def said(element: ElementTree.Element, name: str) -> str:
        return element.findtext(f"{{*}}{name}", "").strip()

    logins = {
        said(server, "id"): addresses.basic(said(server, "username"), said(server, "password"))
        for server in root.iterfind("{*}servers/{*}server")
    }
    for mirror in root.iterfind("{*}mirrors/{*}mirror"):
        stands_for = set(said(mirror, "mirrorOf").replace(" ", "").split(","))
        if stands_for & {"*", "external:*", "central"} and "!central" not in stands_for:
            yield said(mirror, "url"), logins.get(said(mirror, "id"))


def _parse(page: bytes) -> Iterator[Release]:
    for version in ElementTree.fromstring(page).iterfind("{*}versioning/{*}versions/{*}version"):
        yield Release(version=(version.text or "").strip())
