"""Prints random programs as C++ with oneTBB. A task joins the innermost group around it."""

from random_programs import Burn, Group, Region, Task

FEATURES = frozenset({"loop", "nowait"})


def block(statements):
    return [line for each in statements for line in statement(each)]


def run(lines):
    return ["group.run([&] {", *lines, "});"]


def statement(node):
    if isinstance(node, Burn):
        return [f"work({node.units});"]
    if isinstance(node, Task):
        return run(block(node.body))
    if isinstance(node, Group):
        lines = block(node.body)
    else:
        lines = [line for each in node.shares for line in share(each)]
    return ["{", "tbb::task_group group(context);", *lines, "group.wait();", "}"]


def share(node):
    if len(node.bodies) == 1:
        lines = block(node.bodies[0])
    else:
        lines = [f"loop({len(node.bodies)}, [&](int i) {{"]
        for i, body in enumerate(node.bodies):
            lines += [f"if (i == {i}) {{", *block(body), "}"]
        lines += ["});"]
    return run(lines) + (["group.wait();"] if node.barrier else [])


def added_tasks(program):
    """A share is a task here, and so is each iteration of a loop."""
    shares = [each for part in program if isinstance(part, Region) for each in part.shares]
    return sum(1 + (len(each.bodies) if len(each.bodies) > 1 else 0) for each in shares)


PRELUDE = """\
#include "tbb-cases.h"
#include <functional>
#include <tbb/parallel_for.h>
static tbb::task_group_context context;
static void loop(int count, const std::function<void(int)> &body) {
  tbb::parallel_for(0, count, body, tbb::simple_partitioner(), context);
}"""


def source(programs, unit_ms):
    """One file that runs the program named by its argument. All groups share one context."""
    lines = [PRELUDE, f"static void work(int units) {{ burn(units * {unit_ms}); }}"]
    for name, program in programs.items():
        lines += [f"static void {name}() {{", *block(program), "}"]
    cases = ", ".join(f"CASE({name})" for name in programs)
    return "\n".join([*lines, f"MAIN({cases})", ""])
