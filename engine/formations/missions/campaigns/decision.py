"""What a campaign does next, where the rules and not an agent have the say. Pure."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import model_validator

from engine.change.landing.outcomes import HOLDS_UP_EVERY_CHANGE
from stores.missions.campaigns import ONLY_THE_OWNER_CAN_LAND, Campaign, CampaignStatus, CycleResult
from stores.record import Omitted, Record
from stores.text import dollars, keep_end
from stores.work.items import LandBlocked
from stores.work.runs import GateResult


class Decision(Record):
    decision: Literal["done", "advance", "escalate", "stood_down"]
    reason: str
    objective: str | None = None
    question: str | None = None
    choices: Annotated[tuple[str, ...], Omitted] = ()
    campaign_status: CampaignStatus | None = None

    @model_validator(mode="after")
    def _says_what_to_do(self) -> Self:
        if self.decision == "advance" and not (self.objective or "").strip():
            raise ValueError("a decision to advance needs an objective")
        return self

    @classmethod
    def escalate(
        cls, reason: str, question: str | None = None, choices: Sequence[str] = ()
    ) -> "Decision":
        return Decision(
            decision="escalate", reason=reason, question=question, choices=tuple(choices)
        )

    @classmethod
    def stand_down(cls, status: CampaignStatus, reason: str) -> "Decision":
        return Decision(decision="stood_down", reason=reason, campaign_status=status)


def forced(campaign: Campaign, spent: float) -> Decision | None:
    """A decision that no agent could change, so none is paid for it."""
    if campaign.status not in (CampaignStatus.STAGED, CampaignStatus.ACTIVE):
        return Decision.stand_down(campaign.status, f"the campaign is {campaign.status}")
    if not campaign.authorized_by:
        return Decision.escalate(
            "the campaign has no authorized_by owner. Cancel it, and add it with one"
        )
    result = campaign.pending_run_result
    if result and not campaign.result_seen_by_owner and (stop := _for_the_owner(result)):
        return stop
    if campaign.out_of_cycles and result and not result.landed and result.verdict != "complete":
        return Decision.escalate(_out_of_cycles(campaign) + _if_refused(campaign, result))
    return _out_of_money(campaign, spent)


def within_bounds(
    decision: Decision, campaign: Campaign, gates: Sequence[GateResult], spent: float
) -> Decision:
    """The last cycle is still judged for completion. Only asking for another is over budget."""
    red = [gate for gate in gates if gate.blocks]
    if decision.decision == "done" and red:
        decision = Decision(
            decision="advance",
            reason=f"formation said done, but required done evidence fails ({decision.reason})",
            objective=_fix_objective(campaign, red),
        )
    if decision.decision != "advance":
        return decision
    if campaign.out_of_cycles:
        return Decision.escalate(_out_of_cycles(campaign))
    return _out_of_money(campaign, spent) or decision


def _for_the_owner(result: CycleResult) -> Decision | None:
    if result.verdict == "blocked_on_decision":
        return Decision.escalate(
            f"a cycle needs your decision: {result.finding}", result.finding, result.options or ()
        )
    if result.land_blocked in HOLDS_UP_EVERY_CHANGE:
        return Decision.escalate(f"another cycle would be held up too ({result.summary})")
    if (
        result.verdict == "runner_error"
        and result.land_blocked != LandBlocked.CONTINUATION_CONFLICT
    ):
        return Decision.escalate(f"a cycle failed: {result.detail}")
    if result.land_blocked in ONLY_THE_OWNER_CAN_LAND:
        return Decision.escalate(f"a cycle waits for `foundry queue land` ({result.summary})")
    return None


def _out_of_cycles(campaign: Campaign) -> str:
    return f"campaign cycle budget exhausted ({campaign.budget.max_cycles})"


def _out_of_money(campaign: Campaign, spent: float) -> Decision | None:
    if not campaign.out_of_money(spent):
        return None
    limit = dollars(campaign.budget.max_usd or 0)
    return Decision.escalate(f"campaign spend cap reached: {dollars(spent)} of {limit}")


def _if_refused(campaign: Campaign, result: CycleResult) -> str:
    if result.land_blocked != LandBlocked.CONTINUATION_CONFLICT:
        return ""
    return (
        f"; the last cycle was refused before any agent session ran: {result.summary}"
        f" `foundry campaign resume {campaign.name} --add-cycles 1` and an advance start from trunk"
    )


def _fix_objective(campaign: Campaign, red: Sequence[GateResult]) -> str:
    failures = "\n\n".join(
        f"`{gate.command}` fails:\n{keep_end(gate.output, 2000)}" for gate in red
    )
    return (
        f"Make the campaign's required done evidence pass.\n\nThe mission: {campaign.mission}\n\n"
        f"{failures}\n\nMend the cause. Do not revert or shrink landed mission work, and do not"
        " widen a lint allowance, to turn a gate green."
    )
