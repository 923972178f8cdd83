"""A scripted agent for ten tasks on the package `inflection`. It is run as a file.

It has no memory and ignores the attempt's number, so it mends a fault only if its prompt holds
the evidence of that fault.
"""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

MODULE = Path("inflection/__init__.py")


@dataclass(frozen=True)
class Job:
    name: str
    before: str
    """The package's function that the new one goes above. No two jobs share one."""
    body: str
    test: str
    fate: str = "clean"
    mended: str = ""
    evidence: str = ""
    """What its prompt must say for it to write `mended`."""

    @property
    def objective(self):
        return f"Add the function {self.name}"


JOBS = (
    Job("shout", "camelize", "underscore(word).upper()", "('aB') == 'A_B'", "conflict"),
    Job("dotted", "dasherize", "word.replace('_', '.')", "('a_b') == 'a.b'", "conflict"),
    Job(
        "kebab",
        "humanize",
        "dasherize(word)",
        "('FooBar') == 'foo-bar'",
        "red",
        "dasherize(underscore(word))",
        "assert 'FooBar' == 'foo-bar'",
    ),
    Job(
        "classify",
        "ordinal",
        "camelize(singular(word))",
        "('egg_hams') == 'EggHam'",
        "red",
        "camelize(singularize(word))",
        "NameError: name 'singular' is not defined",
    ),
    Job(
        "foreign_key",
        "ordinalize",
        "underscore(word) + 1",
        "('Post') == 'post_id'",
        "red",
        "underscore(word) + '_id'",
        "TypeError: can only concatenate str",
    ),
    Job(
        "initial",
        "parameterize",
        "word[0].upper()",
        "('ada') == 'A'",
        "defect",
        "word[:1].upper()",
        "An empty word raises IndexError.",
    ),
    Job(
        "demodulize",
        "pluralize",
        "word.split('.')[1]",
        "('a.B') == 'B'",
        "defect",
        "word.split('.')[-1]",
        "It takes the second part, and not the last.",
    ),
    Job("is_plural", "singularize", "pluralize(word) == word", "('posts')", "flaky"),
    Job("possessive", "tableize", 'word + "\'s"', "('Ada') == \"Ada's\"", "question"),
    Job("words", "titleize", "underscore(word).split('_')", "('aB') == ['a', 'b']"),
)
QUESTION = "Does a name that ends in s take another?"


def with_function(source, name, body, before):
    anchor = f"def {before}("
    return source.replace(anchor, f"def {name}(word):\n    return {body}\n\n\n{anchor}", 1)


def execute(job, prompt, scratch):
    source = MODULE.read_text()
    if f"def {job.name}(" not in source:
        MODULE.write_text(with_function(source, job.name, job.body, job.before))
        Path(f"test_{job.name}.py").write_text(its_test(job, scratch))
    elif f"Conflicted files:\n- {MODULE}" in prompt and "<<<<<<<" in source:
        MODULE.write_text(re.sub(r"(?m)^(<{7} .*|={7}|>{7} .*)\n", "", source))
    elif job.evidence and job.evidence in prompt:
        MODULE.write_text(source.replace(f"return {job.body}\n", f"return {job.mended}\n"))


def its_test(job, scratch):
    lines = [f"assert inflection.{job.name}{job.test}"]
    if job.fate == "flaky":  # It fails the first time that it is ever run.
        lines = [
            f"cache = pathlib.Path({str(scratch / 'cache/warm')!r})",
            "was_warm = cache.exists()",
            "cache.touch()",
            "assert was_warm",
            *lines,
        ]
    body = "".join(f"    {line}\n" for line in lines)
    return f"import pathlib\n\nimport inflection\n\n\ndef test_{job.name}():\n{body}"


def review(job, prompt):
    if job.fate == "defect" and f"+    return {job.body}\n" in prompt:
        return {"verdict": "defect", "diagnosis": f"{MODULE}: {job.evidence}"}
    if job.fate == "question":
        return {"verdict": "blocked_on_decision", "finding": QUESTION, "options": ["Yes", "No"]}
    if f"+def {job.name}(" not in prompt:
        return {"verdict": "defect", "diagnosis": "The function is not in the diff."}
    return {"verdict": "complete"}


def gates(prompt):
    """Foundry's own first guess, on an interpreter that is known to have pytest."""
    [arguments] = re.findall(r"^- test: `python3 (.*)`$", prompt, re.MULTILINE)
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 '{sys.executable}' {arguments}"
    return {"gates": [{"name": "test", "command": command, "required": True}]}


def main():
    prompt, stage = sys.stdin.read(), os.environ["FOUNDRY_STAGE"]
    if stage == "gates":
        print(json.dumps(gates(prompt)))
        return
    [job] = [it for it in JOBS if f"# Objective\n\n{it.objective}\n" in prompt]
    if stage == "review":
        print(json.dumps(review(job, prompt)))
    else:
        execute(job, prompt, Path(sys.argv[1]))


if __name__ == "__main__":
    main()
