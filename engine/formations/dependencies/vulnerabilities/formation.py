"""Having an agent remove an advisory from trunk, and checking that it did."""

from functools import partial

from engine.agents.prompt import load_prompt
from engine.change.listening import CheckOwnChange, OnOwnChange
from engine.change.payloads import ChangeConcluded, GateVerificationCompleted
from engine.change.routing import approve, ask, turn_down
from engine.change.stages.prepare import ChooseBase
from engine.change.workspace import Workspace
from engine.core import Mutator, Outcome, StepContext
from engine.formations.dependencies.supply_chain.auditing import audit_change
from engine.formations.dependencies.updates.holds import holds_at
from engine.formations.dependencies.vulnerabilities import audits
from engine.formations.dependencies.vulnerabilities.payloads import (
    REMEDIATE,
    MainBranchAudited,
    RemediationCompleted,
    RemediationStarted,
    ScanRequested,
    VulnerabilityDetected,
)
from engine.formations.formation import Formation
from stores import events, times
from stores.reports.advisories import Vulnerability
from stores.work.items import Kind

_PLAN = load_prompt(__file__, "remediation.md")


class RemediateVulnerability(Mutator[MainBranchAudited]):
    name = "Remediate Vulnerability"
    needs_item = True

    def accepts(self, payload: MainBranchAudited) -> bool:
        return payload.dirty

    async def run(self, payload: MainBranchAudited, step: StepContext) -> Outcome:
        if payload.after_push:
            return await _after_a_push(payload, step)
        space = await Workspace.of(step)
        root = await step.read(lambda tx: events.get(tx, step.item.root_event_id))
        plan = _PLAN.render(
            audited=payload,
            names=_names(payload),
            package=VulnerabilityDetected.model_validate(root.payload).package,
            holds=(await holds_at(space.repository, space.run.base, times.today())).active,
            describe=_describe,
        )
        return _begin(payload, "remediating", plan.strip())

    def simulate(self, payload: MainBranchAudited, step: StepContext) -> Outcome:
        if payload.after_push:
            return Outcome(f"would queue a remediation of {_names(payload)}")
        return _begin(payload, "would remediate", "")


def _begin(audited: MainBranchAudited, verb: str, plan: str) -> Outcome:
    planned = ask(REMEDIATE, plan, f"Fix {_names(audited)}")
    return Outcome(f"{verb} {_names(audited)}", [RemediationStarted(cve=audited.cve), planned])


async def _after_a_push(audited: MainBranchAudited, step: StepContext) -> Outcome:
    """A remediation's own push starts no other, which is what ends the cycle."""
    # Nobody asked for this scan, so no agent is paid for an advisory that has no known fix.
    fixable = [found for found in audited.findings if found.fixable]
    if step.item.kind is Kind.REMEDIATION or not fixable:
        return Outcome(f"{_names(audited)} left for the next scan")
    emits, plan = await audits.announce(step, fixable)
    return Outcome(plan, emits)


class ConfirmRemediation(CheckOwnChange):
    """Green gates show that nothing broke. Only a scanner shows that the advisory has gone."""

    name = "Confirm Remediation"
    policy = REMEDIATE

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        audited = await _what_was_found(step)
        verified = approve(REMEDIATE, audited.cve)
        if step.dry_run or not audited.findings:
            return Outcome(
                "not confirmed: no scanner has seen both sides of the change", [verified]
            )
        space = await Workspace.of(step)
        scan = await audit_change(space, {it.lockfile for it in audited.findings})
        names = [name for found in audited.findings for name in (found.cve, *found.aliases)]
        if left := [found for found in scan.findings if found.goes_by(names)]:
            still = ", ".join(f"{it.cve} in {it.package} {it.version or ''}".strip() for it in left)
            return await turn_down(space, f"the change leaves {still}")
        if scan.scan_error:
            return await turn_down(space, f"it could not be scanned: {scan.scan_error}")
        return Outcome(f"no longer has {_names(audited)}", [verified])


class CompleteRemediation(OnOwnChange[ChangeConcluded]):
    name = "Complete Remediation"
    policy = REMEDIATE

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        audited = await _what_was_found(step)
        done = RemediationCompleted.of(payload).but(cve=audited.cve, dry_run=step.dry_run)
        if payload.landed_commit and not audited.findings:
            done = done.but(summary=f"{done.summary}; no scanner could confirm it")
        return Outcome(done.summary, [done], done.success)


async def _what_was_found(step: StepContext) -> MainBranchAudited:
    """The first audit of trunk. One after the push may have followed it."""
    find = partial(events.payloads_of, kind=MainBranchAudited, item_id=step.item.id)
    return (await step.read(find))[0]


def _names(audited: MainBranchAudited) -> str:
    return ", ".join(dict.fromkeys(found.cve for found in audited.findings)) or audited.cve


def _describe(found: Vulnerability) -> str:
    also = f" (also {', '.join(found.aliases)})" if found.aliases else ""
    where = " ".join(filter(None, [found.package, found.version]))
    fix = (
        f"fixed by {found.upgrade} {found.fix_version}" if found.fix_version else found.fix_command
    )
    return f"{found.cve}{also} in {where}, locked in {found.lockfile}: {fix or 'no fix is named'}"


VULNERABILITIES = Formation(
    blocks=[
        ChooseBase.on(ScanRequested),
        audits.ScanDependencies(),
        audits.ChooseRemediationBase(),
        audits.AuditReleaseTag(),
        audits.AuditMainBranch(),
        RemediateVulnerability(),
        ConfirmRemediation(),
        CompleteRemediation(),
    ],
    span_openers=[RemediationStarted],
    requests=[ScanRequested, VulnerabilityDetected],
)
