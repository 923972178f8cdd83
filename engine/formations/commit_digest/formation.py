import asyncio
from functools import partial

from engine.agents.commentary import Commentary, ask_for_commentary
from engine.agents.prompt import load_prompt
from engine.core import Observer, Outcome, StepContext
from engine.formations.commit_digest.history import WINDOW_HOURS, recent_commits
from engine.formations.commit_digest.payloads import (
    CommitDigestCompleted,
    CommitDigestStarted,
    CommitsObserved,
    CommitSummaryCompleted,
)
from engine.formations.commit_digest.report import render, tally
from engine.formations.formation import Formation
from engine.formations.routine import (
    routine_ticket,
    supersede_failures,
    todays_report,
    write_report,
)
from engine.work.admission import WorkRoot
from stores import times
from stores.text import counted

_PROMPT = load_prompt(__file__, "summary.md")


class ObserveCommits(Observer[CommitDigestStarted]):
    name = "Observe Commits"
    sinks_on = (CommitDigestStarted,)

    async def run(self, payload: CommitDigestStarted, step: StepContext) -> Outcome:
        found = []
        for project in step.store.registry.current().projects:
            if not project.skip:
                await step.say(f"reading {project.name}")
                found.append(await recent_commits(step, project))
        observed = CommitsObserved(window_hours=WINDOW_HOURS, projects=tuple(found))
        return Outcome(tally(observed), [observed])


class SummarizeCommits(Observer[CommitsObserved]):
    name = "Summarize Commits"
    sinks_on = (CommitsObserved,)
    needs_item = True

    async def run(self, payload: CommitsObserved, step: StepContext) -> Outcome:
        commentary = Commentary()
        if payload.total:
            commentary = await ask_for_commentary(step, _PROMPT.render(observed=payload))
        summary = CommitSummaryCompleted(
            markdown=render(times.today(), payload, commentary),
            project_count=len(payload.projects),
            total_commits=payload.total,
        )
        return Outcome(f"composed{commentary.remark}", [summary], output=summary.markdown)


class WriteCommitDigest(Observer[CommitSummaryCompleted]):
    name = "Write Commit Digest"
    sinks_on = (CommitSummaryCompleted,)
    needs_item = True

    async def run(self, payload: CommitSummaryCompleted, step: StepContext) -> Outcome:
        path = todays_report(step.home.digests)
        done = CommitDigestCompleted(
            success=True, project_count=payload.project_count, total_commits=payload.total_commits
        )
        if step.dry_run:
            return Outcome(f"would write {path}", [done])
        await asyncio.to_thread(write_report, path, payload.markdown)
        return Outcome(
            f"{counted(payload.total_commits, 'commit')} in {path}",
            [done.but(digest_path=path)],
            changes=[partial(supersede_failures, succeeded=step.item)],
        )


COMMIT_DIGEST = Formation(
    blocks=[ObserveCommits(), SummarizeCommits(), WriteCommitDigest()],
    span_openers=[CommitDigestStarted],
    work_roots={CommitDigestStarted: WorkRoot(lambda _: routine_ticket("Write the commit digest"))},
)
