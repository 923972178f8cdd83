"""An iteration whose first try breaks the gate, and whose retry lands."""

from tests.support.campaigns import costs
from tests.support.iteration import script_iteration
from tests.upgrade.upgrading import MAKES_A_FILE


def submit_iteration(upgrade, in_first_try="true", in_retry="true"):
    first_try = f"{costs(1)}; touch broken; {in_first_try}"
    retry = f"rm broken; {in_retry}; {MAKES_A_FILE}"
    script_iteration(
        upgrade.world, execution=f"if [ -e broken ]; then {retry}; else {first_try}; fi"
    )
    return upgrade.release("iterate", "app")["id"]


def check_iteration(upgrade, item, rebases=0):
    """The gate runs on trunk first, and then on each try."""
    upgrade.check_landed(item, commits=2 + rebases)
    agents = ["assessment", "triage", "plan", "execution", "execution", "summary"]
    upgrade.check(agents=agents, gate_runs=3 + rebases)
    for event_type in ("change_concluded", "project_changes_pushed", "project_iteration_completed"):
        assert len(upgrade.world.events(event_type, item)) == 1, event_type
