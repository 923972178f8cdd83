"""The merge queue's rules, driven through random interleavings of the steps that follow them."""

import random
from collections import Counter
from itertools import combinations, count

import pytest

from engine.change.landing import queue_rules as rules
from stores.work.merge_queue import EntryState


class Simulation:
    """A commit is a set of changes. Each `yield` lets any other entry, or the owner, go first."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        names = list("abcdefg"[: chance.randint(1, 7)])
        pairs = [set(pair) for pair in combinations([*names, "owner"], 2)]
        self.red_together = [pair for pair in pairs if chance.random() < 0.1]
        self.conflicting = [pair for pair in pairs if chance.random() < 0.1]
        self.trees, self.trunk, self._ids = {"start": frozenset()}, "start", count()
        self.queue, self.window = {}, chance.choice([2, 3, 16])
        self.passed, self.joined, self.landed, self.endings = set(), [], [], {}
        self.steps = {name: self.entry(name) for name in names}

    def run(self):
        owner_commits = self.chance.randint(0, 3)
        for _ in range(10_000):
            if not self.steps:
                return
            name, luck = self.chance.choice(sorted(self.steps)), self.chance.random()
            if luck < 0.01:
                self.queue = {other: it for other, it in self.queue.items() if other != name}
                self.endings[name] = "stopped"
            elif luck < 0.05 and owner_commits:
                self.trunk, owner_commits = self.commit(self.trunk, "owner"), owner_commits - 1
            else:
                next(self.steps[name], None)
            self.steps = {it: step for it, step in self.steps.items() if it not in self.endings}
        raise AssertionError(f"stuck: {self.queue}")

    def commit(self, parent, change):
        self.trees[made := f"commit{next(self._ids)}"] = self.trees[parent] | {change}
        return made

    def place(self, name):
        return rules.places(self.queue)[name]

    def mark(self, name, state, candidate):
        entry = self.queue[name].but(state=state, candidate=candidate)
        self.queue = {**self.queue, name: entry}

    def is_faulty(self, name, parent, pairs):
        return any(name in pair and pair <= self.trees[parent] | {name} for pair in pairs)

    def entry(self, name):
        self.queue = rules.joined(self.queue, name)
        self.joined.append(name)
        while name not in self.endings:
            yield from self.round(name)

    def round(self, name):
        while not (place := self.place(name)).may_build(self.window):
            yield
        assert place.position < self.window
        parent, candidate = place.parent or self.trunk, None
        yield
        self.queue = rules.rebasing(self.queue, name, parent, place.is_head)
        yield
        if not (failed := self.is_faulty(name, parent, self.conflicting)):
            self.mark(name, EntryState.GATING, candidate := self.commit(parent, name))
            while self.chance.random() < 0.7:
                yield
                if not self.place(name).stands:
                    return
            if not (failed := self.is_faulty(name, parent, self.red_together)):
                self.passed.add(self.trees[candidate])
        self.mark(name, EntryState.FAILED if failed else EntryState.PASSED, candidate)
        while (place := self.place(name)).stands and not place.is_head:
            yield
        if not place.stands:
            return
        # The rules alone keep a change that never landed out of what the head offers.
        assert self.trees[parent] <= self.trees[self.trunk]
        yield
        if self.trunk == parent:
            self.leave(name, None if failed else candidate)

    def leave(self, name, landed):
        if landed:
            self.trunk = landed
            self.landed.append((name, self.trees[landed]))
        else:
            assert self.is_faulty(name, self.trunk, self.red_together + self.conflicting)
        self.queue = rules.left(self.queue, name, landed)
        self.window = rules.resized(self.window, landed=bool(landed))
        self.endings[name] = "landed" if landed else "blamed"


@pytest.mark.parametrize("first_seed", range(0, 1000, 250))
def test_only_trees_that_passed_land_and_every_change_ends_somewhere(first_seed):
    endings = Counter()
    for seed in range(first_seed, first_seed + 250):
        world = Simulation(seed)
        world.run()
        landed = [name for name, _ in world.landed]
        assert all(tree in world.passed for _, tree in world.landed), seed
        assert landed == [it for it in world.joined if world.endings[it] == "landed"], seed
        assert world.trees[world.trunk] - {"owner"} == set(landed), seed
        assert rules.places(world.queue) == {}, seed
        endings.update(world.endings.values())
    assert min(endings[it] for it in ("landed", "blamed", "stopped")) > 50


def test_the_window_halves_after_a_failure_and_grows_by_one_after_a_landing():
    assert [rules.resized(it, landed=False) for it in (16, 5, 2)] == [8, 2, 2]
    assert [rules.resized(it, landed=True) for it in (2, 15, 16)] == [3, 16, 16]
