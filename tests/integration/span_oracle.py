"""Work and span of a random program, from the moment at which each part would end on unlimited
cores. It builds no graph, and shares nothing with parspan's own method."""

from dataclasses import dataclass, field
from itertools import accumulate

from random_programs import Burn, Group, Region, Task, Wait


@dataclass
class Running:
    now: int
    children: list = field(default_factory=list)  # each child, and when it ended


def conflicts(earlier, later):
    return bool(
        set(earlier.writes) & {*later.reads, *later.writes} or set(earlier.reads) & {*later.writes}
    )


class Oracle:
    def __init__(self):
        self.work = 0
        self.tasks = 0

    def block(self, statements, running):
        """Advances `running`, and returns when it and all that it started here have ended."""
        ends = [self.statement(statement, running) for statement in statements]
        return max([running.now, *ends])

    def statement(self, statement, running):
        if isinstance(statement, Task):
            return self.task(statement, running)
        if isinstance(statement, Burn):
            self.work += statement.units
            running.now += statement.units
        elif isinstance(statement, Wait):
            running.now = max([running.now, *(end for _, end in running.children)])
        elif isinstance(statement, Group):
            running.now = self.block(statement.body, running)
        elif isinstance(statement, Region):
            running.now = self.region(statement, running.now)
        return running.now

    def task(self, task, parent):
        self.tasks += 1
        awaited = [end for sibling, end in parent.children if conflicts(sibling, task)]
        child = Running(max([parent.now, *awaited]))
        last = self.block(task.body, child)
        parent.children.append((task, child.now))
        if not task.deferred:
            parent.now = child.now
        return last

    def region(self, region, start):
        last = start
        for share in region.shares:
            last = max(last, *(self.block(body, Running(start)) for body in share.bodies))
            if share.barrier:
                start = last
        return last


def evaluate(program):
    """Work and span in the program's units, and the number of tasks."""
    oracle = Oracle()
    span = oracle.block(program, Running(0))
    return oracle.work, span, oracle.tasks


def evaluate_flow(nodes):
    """Work, span without the nodes' limits, and the time that the narrowest limit needs."""
    sent = []  # by node: when each item leaves it
    work = span = limited = 0
    for node in nodes:
        arrived = [max(times) for times in zip(*(sent[i] for i in node.inputs))]
        tail = 1 if node.kind == "multifunction" else 0  # it goes on after it has sent
        own = sum(node.units) + tail * len(node.units)
        if node.kind == "input":
            times = list(accumulate(node.units))
        elif node.kind == "sequencer":
            times = list(accumulate(arrived, max))
        elif node.kind == "continue":
            own = node.units[0]
            times = [max(arrived) + own] * len(arrived)
        else:
            times = [time + units for time, units in zip(arrived, node.units)]
        sent.append(times)
        work += own
        span = max(span, max(times) + tail)
        limited = max(limited, own / node.limit if node.limit else 0)
    return work, span, limited
