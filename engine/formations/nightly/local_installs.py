"""The installs of a night, for its summary."""

from collections.abc import Iterator

from engine.formations.installs.payloads import LocalInstallCompleted, LocalSkillInstallCompleted
from engine.formations.nightly.night import Night
from stores.markdown import table, text


def listing(night: Night) -> str:
    return table(["Project", "Result", "Detail"], ([*map(text, row)] for row in _rows(night)))


def any_failed(night: Night) -> bool:
    return any(result == "failed" for _, result, _ in _rows(night))


def _rows(night: Night) -> Iterator[tuple[str, str, str]]:
    for run in night.runs:
        for done in run.said(LocalInstallCompleted):
            if done.method or not done.success:  # Having no install is not news.
                yield run.item.project, done.result, done.explanation
        for skill in run.said(LocalSkillInstallCompleted):
            result, said = ("installed", "") if skill.success else ("failed", skill.stderr_tail)
            yield (
                f"{run.item.project} skill",
                result,
                ": ".join(filter(None, [skill.command, said])),
            )
