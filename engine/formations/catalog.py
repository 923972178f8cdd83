"""Every formation that Foundry runs."""

from collections.abc import Sequence
from difflib import get_close_matches

from engine.change.requests import RunRequested
from engine.change.stages.catalog import STAGES
from engine.core.router import Router
from engine.formations.buckets.formation import BUCKETS
from engine.formations.checks.gate_proposal.formation import GATE_PROPOSAL
from engine.formations.checks.greeting.formation import GREETING
from engine.formations.checks.validation.formation import VALIDATION
from engine.formations.dependencies.supply_chain.formation import SUPPLY_CHAIN
from engine.formations.dependencies.updates.formation import DEPENDENCIES
from engine.formations.dependencies.vulnerabilities.formation import VULNERABILITIES
from engine.formations.formation import Formation
from engine.formations.hooks import WORK_HOOKS
from engine.formations.inquiries.formation import INQUIRIES
from engine.formations.issues.formation import ISSUES
from engine.formations.missions.campaigns.formation import CAMPAIGNS
from engine.formations.missions.initiatives.formation import INITIATIVES
from engine.formations.reports.commit_digest.formation import COMMIT_DIGEST
from engine.formations.reports.ops_digest.formation import OPS_DIGEST
from engine.formations.reviews.formation import REVIEWS
from engine.formations.routine import RoutineRequested
from engine.formations.shipping.installs.formation import INSTALLS
from engine.formations.shipping.pipelines.formation import PIPELINES
from engine.formations.shipping.releases.formation import RELEASES
from engine.formations.tasks.formation import TASKS
from engine.formations.tasks.red_trunk import RED_TRUNK
from engine.formations.upkeep.change_summary.formation import CHANGE_SUMMARY
from engine.formations.upkeep.iteration.formation import ITERATION
from engine.formations.upkeep.majors.formation import MAJORS
from engine.formations.upkeep.nightly.formation import NIGHTLY
from engine.formations.upkeep.reconcile.formation import RECONCILE
from engine.formations.upkeep.scout.formation import SCOUT
from engine.formations.upkeep.triage.formation import TRIAGE
from engine.formations.workflows.formation import WORKFLOWS
from engine.formations.workflows.salvage import BRANCH_SALVAGE
from engine.work.admission import Ticket
from engine.work.ledger import WorkLedger
from stores.events import Event
from stores.store import Store

CHANGE_PIPELINE = Formation(STAGES)
FORMATIONS = (
    BUCKETS,  # First, so that a unit's file is told of a stage before the next one begins.
    BRANCH_SALVAGE,  # Before the pipeline's salvage, which removes their worktrees.
    CHANGE_PIPELINE,
    CHANGE_SUMMARY,
    INSTALLS,
    RELEASES,
    PIPELINES,
    REVIEWS,
    GREETING,
    ISSUES,
    TASKS,
    RED_TRUNK,
    INQUIRIES,
    CAMPAIGNS,
    INITIATIVES,
    VALIDATION,
    GATE_PROPOSAL,
    RECONCILE,
    ITERATION,
    DEPENDENCIES,
    MAJORS,
    SCOUT,
    NIGHTLY,
    TRIAGE,
    COMMIT_DIGEST,
    OPS_DIGEST,
    SUPPLY_CHAIN,
    VULNERABILITIES,
    WORKFLOWS,
)
_WORK_ROOTS = {kind.EVENT: kind for each in FORMATIONS for kind in each.work_roots}
_QUEUE_WORK = ("plan_completed", "project_validation_completed", "maintenance_cycle_started")
"""No item themselves, but their blocks queue some."""


def is_work_root(event_type: str) -> bool:
    return event_type in _WORK_ROOTS


def is_routine(event_type: str) -> bool:
    return is_work_root(event_type) and issubclass(_WORK_ROOTS[event_type], RoutineRequested)


def starts_work(event_type: str) -> bool:
    return is_work_root(event_type) or event_type in _QUEUE_WORK


def is_about_the_home(event_type: str) -> bool:
    """Rather than about one project."""
    return is_routine(event_type) or event_type == "maintenance_cycle_started"


def warning_if_unheard(event_type: str) -> str | None:
    """An event that no block takes is allowed, since a script may be watching for it."""
    taken = {kind.EVENT for each in FORMATIONS for block in each.blocks for kind in block.sinks_on}
    if event_type in taken:
        return None
    nearest = "".join(f" Did you mean '{it}'?" for it in get_close_matches(event_type, taken, n=1))
    return f"Nothing in Foundry reacts to '{event_type}'.{nearest}"


def work_root_payload(root: Event) -> RunRequested:
    request = _WORK_ROOTS[root.event_type].model_validate(root.payload)
    assert isinstance(request, RunRequested)
    return request


def ticket_of(root: Event) -> Ticket:
    """Raises ValidationError if its blocks could not read it."""
    kind = _WORK_ROOTS[root.event_type]
    kind.model_validate(root.payload)
    return next(each.work_roots[kind] for each in FORMATIONS if kind in each.work_roots).ticket(
        root
    )


def build_router(store: Store, formations: Sequence[Formation] = FORMATIONS) -> Router:
    roots = {kind.EVENT: root for each in formations for kind, root in each.work_roots.items()}
    return Router(
        blocks=[block for each in formations for block in each.blocks],
        span_openers={kind.EVENT for each in formations for kind in each.span_openers},
        ledger=WorkLedger(store, roots, WORK_HOOKS),
    )
