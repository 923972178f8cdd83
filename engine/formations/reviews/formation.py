"""Gates and an independent review of anyone's pull request. Nothing is changed, or landed.

The run's base is the pull request's head, so the run never has work of its own. That is why no
stop or failure can preserve a stranger's code on a branch, push it, or offer it to `queue land`.
"""

import asyncio
from datetime import timedelta
from functools import partial
from types import NoneType

from engine.agents.answers import NoAnswer
from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import Site, run_agent
from engine.change.gate_file import gates_at
from engine.change.gate_report import report_on
from engine.change.gates import check
from engine.change.stages.prepare import choose_base, in_progress
from engine.change.stages.review import DIFF_IN_PROMPT, REVIEW, summary_of, verdict_from
from engine.change.verdict import held_to_gates
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.change.worktree.setup import SetupFailed, set_up
from engine.core import Change, Mutator, Outcome, StepContext, Wait
from engine.formations.formation import Formation
from engine.formations.reviews import wording
from engine.formations.reviews.anchoring import on_added_lines
from engine.formations.reviews.payloads import (
    PullRequestFetched,
    PullRequestGated,
    PullRequestReviewed,
    PullRequestReviewPosted,
    PullRequestReviewRequested,
    Subject,
)
from engine.gateways.agents import agent_for
from engine.gateways.forges import (
    REVIEW_STATUS,
    CheckState,
    Forge,
    ForgeError,
    ForgeRefused,
    ForgeUnavailable,
    NotSetUp,
    PullRequestDetail,
    forge_for,
)
from engine.gateways.git import GitError, Worktree, origin
from engine.gateways.git.excerpt import excerpt
from engine.work import lifecycle, transitions
from engine.work.lifecycle import record_disposition, will_settle
from stores.errors import FoundryError
from stores.text import shorten
from stores.work import reviews
from stores.work.items import State
from stores.work.reviews import PostedReview
from stores.work.runs import GateResult, failures

_PROMPT = load_prompt(__file__, "review.md")
_LONGEST_PAUSE = timedelta(minutes=5)
_TO_FETCH = timedelta(minutes=2)
_BRIEF_OUTAGE = timedelta(minutes=1)
_LONGEST_DESCRIPTION = 20_000
_SUBMODULE = "160000"


class FetchPullRequest(Mutator[PullRequestReviewRequested]):
    """Everything that can refuse it for free happens here."""

    name = "Fetch Pull Request"
    needs_item = True

    async def run(self, payload: PullRequestReviewRequested, step: StepContext) -> Outcome | Wait:
        forge = forge_for(step.store.registry.current().get(step.event.project))
        try:
            pull = await forge.pull_request_detail(payload.number)
            by_stranger = await _is_by_stranger(forge, pull)
        except ForgeUnavailable as error:
            return _waiting(step, error)
        if pull.state != "OPEN":
            why = f"{pull.url} is {pull.state.lower()}"
            return Outcome(why, changes=[will_settle(step, State.CANCELLED, why)])
        earlier = await step.read(partial(reviews.latest, url=pull.url))
        if earlier and earlier.commit == pull.head_commit and not payload.again:
            why = f"{earlier.item_id} has reviewed {earlier.commit[:10]}; --again repeats that"
            posted = PullRequestReviewPosted(
                url=pull.url, commit=earlier.commit, passed=earlier.passed
            )
            return Outcome(why, [posted], changes=[will_settle(step, State.LANDED, why)])

        space, head = await choose_base(step, payload), pull.head_commit
        space = space.but(policy=space.policy.but(by_stranger=by_stranger)).running_hooks()
        await space.require_sandbox()
        if by_stranger:
            agent = agent_for(space.provider, step.store.agents.current())
            agent.require_confined("A stranger's pull request")
        try:
            subject = await _fetched(space, forge, pull)
        except GitError as error:  # A forge moves its ref a moment after a push.
            if step.waited > _TO_FETCH:
                raise
            return _waiting(step, error)
        if by_stranger:
            await _require_nothing_to_fetch(space, subject)
        space = space.but(base=head, commit=head)
        note = partial(
            lifecycle.change,
            item_id=step.item.id,
            transition=lambda it: it.but(by_stranger=by_stranger),
        )
        said = f"{pull.url} at {head[:10]}" + ", by a stranger, so confined" * by_stranger
        return Outcome(said, [PullRequestFetched(subject=subject)], changes=[space.saved, note])

    def simulate(self, payload: PullRequestReviewRequested, step: StepContext) -> Outcome:
        return Outcome(f"would review #{payload.number}")


async def _is_by_stranger(forge: Forge, pull: PullRequestDetail) -> bool:
    """Others may be able to push to a fork, whoever owns it."""
    try:
        return pull.is_cross_repository or not await forge.can_write(pull.author)
    except (ForgeRefused, NotSetUp):
        return True


async def _fetched(space: Workspace, forge: Forge, pull: PullRequestDetail) -> Subject:
    repository, head = space.repository, pull.head_commit
    await origin.fetch_from(repository, repository.remote, forge.head_ref(pull.number))
    target = await origin.fetch(repository, pull.base_ref_name)
    if target is None or await repository.resolve(head) != head:
        raise GitError("fetch", f"{repository.remote} does not have the commits of {pull.url}")
    if not (fork_point := await repository.merge_base(target, head)):
        raise FoundryError(f"{pull.url} shares no history with {pull.base_ref_name}.")
    return Subject(
        number=pull.number,
        url=pull.url,
        title=pull.title,
        body=shorten(pull.body, _LONGEST_DESCRIPTION),
        head=head,
        target=target,
        fork_point=fork_point,
    )


async def _require_nothing_to_fetch(space: Workspace, subject: Subject) -> None:
    """A checkout fetches submodules and large files as the owner, outside any sandbox."""
    listing = (
        "diff-tree",
        "-r",
        "-z",
        "--ignore-submodules=none",
        subject.fork_point,
        subject.head,
    )
    changes = await space.repository.git.read_list(*listing)
    for change, path in zip(changes[::2], changes[1::2], strict=True):
        if change.split()[1] == _SUBMODULE or path.lower() in (".gitmodules", ".lfsconfig"):
            raise FoundryError(
                f"{subject.url} is a stranger's and changes {path}, so checking it out could fetch"
                " anything with your credentials. Review it by hand."
            )


class GatePullRequest(Mutator[PullRequestFetched]):
    """With the gates of the branch that it is for, so that it cannot choose its own."""

    name = "Gate Pull Request"
    needs_item = True

    async def run(self, payload: PullRequestFetched, step: StepContext) -> Outcome:
        space, subject = await Workspace.of(step), payload.subject
        gates = await gates_at(space.repository, subject.target, "on the pull request's target")
        create = partial(space.worktree.create, subject.head, None)
        await step.journal.once("worktree", NoneType, create)
        space, command = space.but(start=subject.head), space.project.setup_command
        try:
            space = await set_up(space, command)
            results = await check(space, gates, subject.head, "check")
        except SetupFailed as error:
            red = {"passed": False, "required": True, "exit_code": 1}
            results = (GateResult(name="setup", command=str(command), output=str(error), **red),)
        red_gates, changes = failures(results), [space.but(gates=results).saved, in_progress(space)]
        summary = f"failed: {red_gates}" if red_gates else "no required gate failed"
        return Outcome(summary, [PullRequestGated(subject=subject)], not red_gates, changes)

    def simulate(self, payload: PullRequestFetched, step: StepContext) -> Outcome:
        return Outcome("would run the gates")


class ReviewPullRequest(Mutator[PullRequestGated]):
    name = "Review Pull Request"
    needs_item = True

    async def run(self, payload: PullRequestGated, step: StepContext) -> Outcome:
        space, subject = await Workspace.of(step), payload.subject
        span = (subject.fork_point, subject.head)
        step.folder.mkdir(parents=True, exist_ok=True)
        diff = await excerpt(space.repository, *span, step.folder / "change.diff", DIFF_IN_PROMPT)
        prompt = _PROMPT.render(
            run=space.run,
            subject=subject,
            by_stranger=space.by_stranger,
            stat=await space.repository.diff_stat(*span),
            diff=diff,
            report_on=report_on,
            fence=fence(step.key),
        )
        result = await run_agent(await _site(space, subject), space.provider, REVIEW, prompt)
        verdict = await asyncio.to_thread(verdict_from, result, [subject.body, *diff.all_text()])
        if verdict.unusable:
            raise NoAnswer(f"Nothing was posted: {verdict.explanation}")
        reviewed = PullRequestReviewed(
            subject=subject,
            verdict=held_to_gates(verdict, space.run.gates),
            summary=summary_of(result),
            on_lines=await asyncio.to_thread(on_added_lines, verdict.findings, diff.whole),
        )
        changes = [
            space.but(review=wording.for_the_owner(reviewed)).saved,
            record_disposition(step.item.id, await clean_up(space)),
        ]
        return Outcome(wording.headline(reviewed), [reviewed], changes=changes, output=result.text)

    def simulate(self, payload: PullRequestGated, step: StepContext) -> Outcome:
        return Outcome("would have an agent review it")


async def _site(space: Workspace, subject: Subject) -> Site:
    """An agent takes instructions and settings from its directory, which a stranger must not write.

    So theirs is reviewed from a copy of the target, and by an agent with no network.
    """
    step, copy = space.step, space.step.folder / "target"

    async def prepare() -> None:
        await space.restore(subject.head)
        if space.by_stranger:
            await Worktree.clone(space.repository, subject.target, copy)

    await step.journal.once("site", NoneType, prepare)
    return Site(step, copy, space.project) if space.by_stranger else space.site


class PostReview(Mutator[PullRequestReviewed]):
    """The review has been paid for, so it waits for as long as the forge or the login is out."""

    name = "Post Review"
    needs_item = True

    async def run(self, payload: PullRequestReviewed, step: StepContext) -> Outcome | Wait:
        space, subject = await Workspace.of(step), payload.subject
        try:
            caveat = await _post(forge_for(space.run.project), space, payload)
        except ForgeRefused:
            raise
        except ForgeError as error:
            return _waiting(step, error)
        posted = PullRequestReviewPosted(
            url=subject.url, commit=subject.head, passed=payload.passed
        )
        said = f"reviewed {subject.url}: {wording.headline(payload)}{caveat}"
        keep = partial(reviews.save, review=PostedReview(item_id=step.item.id, **posted.to_json()))
        return Outcome(said, [posted], changes=[keep, will_settle(step, State.LANDED, said)])

    def simulate(self, payload: PullRequestReviewed, step: StepContext) -> Outcome:
        return Outcome("would post the review")


async def _post(forge: Forge, space: Workspace, reviewed: PullRequestReviewed) -> str:
    """Returns any caveat. The status comes last, so that whoever hears of it finds the comments."""
    number, head, run = reviewed.subject.number, reviewed.subject.head, space.run
    try:
        await forge.comment_on_lines(number, head, wording.line_posts(run, reviewed))
    except ForgeRefused:  # Its diff has changed since, so they go in the summary.
        reviewed = reviewed.but(on_lines=())
    await forge.comment_on_pull_request(number, wording.summary_post(run, reviewed))
    state: CheckState = "success" if reviewed.passed else "failure"
    try:
        await forge.set_status(head, REVIEW_STATUS, state, wording.headline(reviewed).capitalize())
    except ForgeRefused as error:  # Failing now would invite paying for the same comments again.
        return f"; its status was not set: {error}"
    return ""


def _waiting(step: StepContext, error: FoundryError) -> Wait:
    """After a while it frees its repository for other work."""
    until = error.until if isinstance(error, ForgeUnavailable) else None
    aside = partial(lifecycle.change, item_id=step.item.id, transition=transitions.step_aside)
    changes: list[Change] = [aside] if step.waited > _BRIEF_OUTAGE else []
    later = until or step.next_look(_LONGEST_PAUSE)
    return Wait(f"waiting for the forge: {error}", later, changes)


REVIEWS = Formation(
    blocks=[FetchPullRequest(), GatePullRequest(), ReviewPullRequest(), PostReview()],
    requests=[PullRequestReviewRequested],
)
