"""Several changes in one repository, with the test deciding when each may go on."""

import shlex

from tests.support.campaigns import says
from tests.support.repo import GATE
from tests.support.waiting import until
from tests.support.world import COMPLETE

_NAME = (
    'name=$(sed -n "s/^Change //p" "$scripts/$FOUNDRY_WORK_ITEM.$FOUNDRY_STAGE.prompt" | head -1)'
)


class Changes:
    """The change `a` adds `a.txt`. A gate run is known by the names in its tree, as in `ab`."""

    def __init__(self, world, passes="true", max_running=8, **entry):
        self.world, self.ids = world, {}
        self._folder = folder = world.root / "changes"
        folder.mkdir()
        for log in ("runs", "passed"):
            (folder / log).touch()
        gate = f"""
            key=$(ls ?.txt | cut -c1 | tr -d '\\n')
            if [ -e owner ]; then
                echo $key >> {folder}/runs
                until [ -e {folder}/gate-$key -o -e {folder}/gate-all ]; do sleep 0.05; done
            fi
            {{ {passes}; }} && git rev-parse 'HEAD^{{tree}}' >> {folder}/passed
        """
        world.home.pacing.write_text(f'{{"max_running": {max_running}, "max_gates": 8}}')
        entry = {"parallel": 8} | entry
        self.repo = world.project("app", gates=[GATE | {"command": gate}], **entry)
        approval = f"until [ -e {folder}/review-$name -o -e {folder}/review-all ]"
        world.agent(
            f"{_NAME}; . {folder}/$name.sh",
            f"{_NAME}; {approval}; do sleep 0.05; done; {says(COMPLETE)}",
        )

    def script(self, name, script=None):
        (self._folder / f"{name}.sh").write_text(script or f"touch {shlex.quote(name)}.txt")

    def submit(self, names, **scripts):
        for name in names:
            self.script(name, scripts.get(name))
            self.ids[name] = self.world.submit(objective=f"Change {name}")

    def line_up(self, names, **scripts):
        """In the queue, in this order. The owner has committed, so each is gated again."""
        self.submit(names, **scripts)
        for name in names:
            until(lambda name=name: "review" in self.world.calls(self.ids[name]), name)
        self.repo.commit({"owner": "1"})
        for name in names:
            self.approve(name)
            until(lambda name=name: self.world.events("merge_queue_joined", self.ids[name]), name)

    def approve(self, name="all"):
        (self._folder / f"review-{name}").touch()

    def let_gate_finish(self, key="all"):
        (self._folder / f"gate-{key}").touch()

    def gate_runs(self):
        return (self._folder / "runs").read_text().split()

    def wait_for_gates(self, *keys):
        until(lambda: set(keys) <= set(self.gate_runs()), f"the gates of {keys}")

    def state_in_queue(self, name):
        return self.world.item(self.ids[name]).get("merge_queue", {}).get("state")

    def finish(self):
        """Each change's item, once it is checked that only trees which passed have landed."""
        self.approve()
        self.let_gate_finish()
        ended = {name: self.world.finished(id_) for name, id_ in self.ids.items()}
        passed = (self._folder / "passed").read_text().split()
        trees = self.repo.git("log", "--format=%T", "--grep=^Foundry-Work-Item", "main").split()
        assert set(trees) <= set(passed)
        assert len(trees) == sum("landed_commit" in item for item in ended.values())
        assert not any("merge_queue" in item for item in ended.values())
        return ended

    def landed(self):
        """Oldest first."""
        subjects = reversed(self.repo.subjects())
        return "".join(it.removeprefix("Change ") for it in subjects if it.startswith("Change "))
