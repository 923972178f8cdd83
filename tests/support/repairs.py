"""Scripts for an agent whose work is sent back, and for a colleague who gets in its way."""

from tests.support.campaigns import says

_GIT = "env -u GIT_CONFIG_COUNT git -c user.name=C -c user.email=c@example.com"


def by_attempt(*scripts):
    """The last serves for every later attempt."""
    cases = [f"{number}) {script} ;;" for number, script in enumerate(scripts[:-1], start=1)]
    return f"case $FOUNDRY_ATTEMPT in {' '.join(cases)} *) {scripts[-1]} ;; esac"


def on_review(*verdicts):
    """Each item's reviews give these in turn, and then the last."""
    count = '$(grep -c "^review $FOUNDRY_WORK_ITEM" "$scripts/calls")'
    return by_attempt(*map(says, verdicts)).replace("$FOUNDRY_ATTEMPT", count, 1)


def colleague_writes(repo, path, text):
    """Pushes a commit to trunk. A text of None deletes the file."""
    edit = f"rm {path}" if text is None else f"echo {text} > {path}"
    git = [f"{_GIT} {it}" for it in ("add -A", "commit -qm Arrival", "push -q")]
    return f"(cd {repo.colleague().path}; {_GIT} pull -q --ff-only; {edit}; {'; '.join(git)})"
