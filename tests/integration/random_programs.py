"""Seeded random parallel programs, as trees that say nothing of any one runtime.

A back end prints a tree as source code, and names the features that it can print. The oracle in
span_oracle.py reads the same tree.
"""

import random
from dataclasses import dataclass

# Every back end has Burn, Task and Group. These are optional.
FEATURES = frozenset({"wait", "dependences", "undeferred", "loop", "nowait"})
VARIABLES = 2


@dataclass
class Burn:
    units: int


@dataclass
class Task:
    body: list
    deferred: bool = True
    reads: tuple = ()
    writes: tuple = ()


@dataclass
class Wait:
    """Waits for the children of the running task."""


@dataclass
class Group:
    """Runs its body, then waits for every task that descends from it."""

    body: list


@dataclass
class Share:
    """Bodies that any threads of a team run side by side; with `barrier`, all then meet."""

    bodies: list
    barrier: bool = True


@dataclass
class Region:
    shares: list


class Generator:
    def __init__(self, seed, features):
        self.random = random.Random(seed)
        self.features = features

    def uses(self, feature, chance):
        return feature in self.features and self.random.random() < chance

    def burn(self):
        return Burn(self.random.choice([1, 1, 2]))

    def variables(self):
        return tuple(v for v in range(VARIABLES) if self.uses("dependences", 0.3))

    def statement(self, depth, in_task):
        roll = self.random.random()
        if depth == 0 or roll < 0.2:
            return self.burn()
        if roll < 0.35:
            return Group(self.block(depth - 1, in_task))
        if in_task and self.uses("wait", 0.2):
            return Wait()
        body = self.block(depth - 1, True)
        deferred = not self.uses("undeferred", 0.2)
        if not in_task:
            return Task(body, deferred)
        return Task(body, deferred, self.variables(), self.variables())

    def block(self, depth, in_task):
        """Outside a task, who is a sibling or a child depends on which thread ran what. So there
        a block has no waits or dependences."""
        length = self.random.randint(2, 4) if depth else 1
        return [self.statement(depth, in_task) for _ in range(length)]

    def share(self):
        if self.uses("loop", 0.4):
            bodies = [self.block(self.random.randint(0, 1), False) for _ in range(3)]
        else:
            bodies = [[Task(self.block(2, True), not self.uses("undeferred", 0.3)), self.burn()]]
        return Share(bodies, not self.uses("nowait", 0.4))

    def program(self):
        regions = [
            Region([self.share() for _ in range(self.random.randint(1, 2))])
            for _ in range(self.random.randint(1, 2))
        ]
        return [regions[0], self.burn(), *regions[1:]]


def generate(seed, features=FEATURES):
    return Generator(seed, features).program()
