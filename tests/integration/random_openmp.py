"""Prints random programs as C with OpenMP."""

from random_programs import VARIABLES, Burn, Group, Task, Wait


def block(statements):
    return ["{", *(line for each in statements for line in statement(each)), "}"]


def statement(node):
    if isinstance(node, Burn):
        return [f"work({node.units});"]
    if isinstance(node, Wait):
        return ["#pragma omp taskwait"]
    if isinstance(node, Group):
        return ["#pragma omp taskgroup", *block(node.body)]
    if isinstance(node, Task):
        clauses = [f" depend(in: variables[{v}])" for v in node.reads]
        clauses += [f" depend(inout: variables[{v}])" for v in node.writes]
        clauses += [] if node.deferred else [" if(0)"]
        return ["#pragma omp task" + "".join(clauses), *block(node.body)]
    shares = [line for each in node.shares for line in share(each)]
    return ["#pragma omp parallel", "{", *shares, "}"]


def share(node):
    nowait = "" if node.barrier else " nowait"
    if len(node.bodies) == 1:
        return [f"#pragma omp single{nowait}", *block(node.bodies[0])]
    lines = [
        f"#pragma omp for schedule(dynamic){nowait}",
        f"for (int i = 0; i < {len(node.bodies)}; i++) {{",
    ]
    for i, body in enumerate(node.bodies):
        lines += [f"if (i == {i})", *block(body)]
    return [*lines, "}"]


def source(programs, unit_ms):
    """One file that runs the program named by its argument."""
    lines = [
        '#include "burn.h"',
        f"int variables[{VARIABLES}];",
        f"__attribute__((noinline)) static void work(int units) {{ burn(units * {unit_ms}); }}",
    ]
    for name, program in programs.items():
        lines += [f"static void {name}(void)", *block(program)]
    cases = ", ".join(f"CASE({name})" for name in programs)
    return "\n".join([*lines, f"MAIN({cases})", ""])
