"""The dependency sections of a night's summary."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from engine.formations.dependencies import majors
from engine.formations.dependencies.account import Line, account
from engine.formations.dependencies.majors import Upgrade
from engine.formations.dependencies.payloads import DependencyUpdatesClassified as Classified
from engine.formations.nightly.night import Night
from engine.gateways.ecosystems.versions import Move
from stores import markdown
from stores.markdown import bullets, code, table, text

_HEADING = ("Project", "Policy", "Applied", "Held by policy", "Held", "Majors", "Not classified")


def overview(night: Night) -> str:
    rows = table(_HEADING, (_row(night, name, found) for name, found in _classified(night)))
    return markdown.paragraphs(rows, text(night.majors.history_warning or ""))


def beyond_the_brief(night: Night) -> str:
    def lines(found: Classified) -> Iterator[str]:
        return (f"{it}{'' if found.landed else '; not on trunk'}" for it in found.beyond_brief)

    return _for_each(night, lines)


def without_a_policy(night: Night) -> str:
    def command(name: str) -> str:
        return shlex.join(["foundry", "registry", "edit", name, "--update-policy", "minor"])

    return bullets(
        f"{text(name)} is treated as minor. Choose with {code(command(name))}."
        for name, found in _classified(night)
        if not found.brief.policy_set
    )


def holds_to_decide(night: Night) -> str:
    def lines(found: Classified) -> Iterator[str]:
        yield from filter(None, [found.classification.holds_warning])
        yield from (f"{it.subject}: {it.remarks}" for it in found.classification.lapsed_holds)
        yield from (f"{it.package}: {it.remarks}" for it in found.brief.held_by_hold if it.stale)

    return _for_each(night, lines)


def details(night: Night) -> str:
    def of(name: str, found: Classified) -> str:
        lines = account(found, _upgrades(night, name), started=not night.dry_run)
        return markdown.section(text(name), bullets(map(_written, lines)), level=3)

    return markdown.paragraphs(*(of(name, found) for name, found in _classified(night)))


def _classified(night: Night) -> Iterator[tuple[str, Classified]]:
    for run in night.runs:
        for found in run.said(Classified)[-1:]:
            if not found.classification.is_empty:
                yield run.item.project, found


def _upgrades(night: Night, project: str) -> list[Upgrade]:
    return [each for each in night.majors.upgrades if each.project == project]


def _for_each(night: Night, lines: Callable[[Classified], Iterable[str]]) -> str:
    return bullets(text(f"{name}: {line}") for name, it in _classified(night) for line in lines(it))


def _row(night: Night, name: str, found: Classified) -> list[str]:
    brief, sizes = found.brief, Counter(moved.kind for moved in found.applied)
    unknown = dict.fromkeys(it.scope for it in found.classification.unclassified)
    return [
        text(name),
        found.policy_in_words,
        ", ".join(f"{sizes[size]} {size}" for size in Move if sizes[size]) or "none",
        str(len(brief.held_by_policy)),
        str(len(brief.held_by_hold)),
        majors.tally(_upgrades(night, name), started=not night.dry_run) or "none",
        text(", ".join(unknown)) or "none",
    ]


def _written(line: Line) -> str:
    said = text(f"{line.topic}: {line.subject}, {line.remarks}")
    return f"{said}. {code(line.command)}" if line.command else said
