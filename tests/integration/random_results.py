"""Prints random programs as C or Fortran whose output shows any broken dependence or copy.

Each task's children share variables of their own. A writer changes one in a way that depends on the
order, a reader adds what it saw to a total, and every task changes its own copy of an array.
"""

from random_programs import VARIABLES, Burn, Group, Task, Wait


class Printer:
    def __init__(self):
        self.tasks = 0

    def block(self, statements, parent):
        return [line for each in statements for line in self.statement(each, parent)]

    def statement(self, node, parent):
        if isinstance(node, Burn):
            return [self.call(f"spin({node.units})")]
        if isinstance(node, Wait):
            return [self.directive("taskwait")]
        if isinstance(node, Group):
            return self.construct("taskgroup", "", self.block(node.body, parent))
        if isinstance(node, Task):
            return self.task(node, parent)
        return self.construct("parallel", "", [line for s in node.shares for line in self.share(s)])

    def task(self, node, parent):
        self.tasks += 1
        number = self.tasks
        reads, writes = ([self.element("cells", VARIABLES * parent + v) for v in used]
                         for used in (node.reads, node.writes))
        own = self.element("copied", number % 4)
        clauses = "".join([
            " firstprivate(copied)" + ("" if node.deferred else f" if({self.false})"),
            *(f" depend(in: {cell})" for cell in reads),
            *(f" depend(inout: {cell})" for cell in writes),
        ])
        body = [self.assign(own, f"{own} + {number}"), self.call(f"add({own})")]
        body += self.block(node.body, number)
        body += [self.call(f"add({cell} * {number})") for cell in reads]
        body += [self.assign(cell, f"2 * {cell} + {number}") for cell in writes]
        return self.construct("task", clauses, body)

    def share(self, node):
        bodies = [self.block(body, 0) for body in node.bodies]
        if len(bodies) == 1:
            return self.construct("single", "", bodies[0], nowait=not node.barrier)
        return self.loop(bodies, nowait=not node.barrier)

    def source(self, programs):
        routines = [self.block(program, 0) for program in programs]
        return "\n".join(self.file(routines, VARIABLES * (self.tasks + 1))) + "\n"


class C(Printer):
    false = "0"

    def directive(self, text):
        return f"#pragma omp {text}"

    def element(self, array, index):
        return f"{array}[{index}]"

    def call(self, text):
        return f"{text};"

    def assign(self, target, value):
        return f"{target} = {value};"

    def construct(self, name, clauses, body, nowait=False):
        return [self.directive(name + clauses + " nowait" * nowait), "{", *body, "}"]

    def loop(self, bodies, nowait):
        cases = [line for i, body in enumerate(bodies)
                 for line in (f"if (i == {i}) {{", *body, "}")]
        return [self.directive("for schedule(dynamic)" + " nowait" * nowait),
                f"for (int i = 0; i < {len(bodies)}; i++) {{", *cases, "}"]

    def file(self, routines, cells):
        yield f"#include <stdio.h>\nlong cells[{cells}], total;"
        yield "void spin(int units) { for (volatile int i = 0; i < 20000 * units; i = i + 1) {} }"
        yield "void add(long value) { __atomic_add_fetch(&total, value, __ATOMIC_RELAXED); }"
        for number, body in enumerate(routines):
            yield from [f"void run{number}(void) {{", "long copied[4] = {0};", *body, "}"]
        yield "int main(void) {"
        yield from (f'run{number}(); printf("%ld\\n", total);' for number in range(len(routines)))
        yield f'for (int i = 0; i < {cells}; i++) printf("%ld\\n", cells[i]);\n}}'


class Fortran(Printer):
    false = ".false."

    def directive(self, text):
        return f"!$omp {text}"

    def element(self, array, index):
        return f"{array}({index})"

    def call(self, text):
        return f"call {text}"

    def assign(self, target, value):
        return f"{target} = {value}"

    def construct(self, name, clauses, body, nowait=False):
        end = self.directive(f"end {name}" + " nowait" * nowait)
        return [self.directive(name + clauses), *body, end]

    def loop(self, bodies, nowait):
        cases = [line for i, body in enumerate(bodies)
                 for line in (f"if (i == {i}) then", *body, "end if")]
        return self.construct("do", " schedule(dynamic)",
                              [f"do i = 0, {len(bodies) - 1}", *cases, "end do"], nowait)

    def file(self, routines, cells):
        yield f"module random\ninteger(8) :: cells(0:{cells}) = 0, total = 0\ncontains"
        yield "subroutine spin(units)\ninteger :: units\ninteger, volatile :: k"
        yield "k = 0\ndo while (k < 20000 * units)\nk = k + 1\nend do\nend subroutine"
        yield "subroutine add(value)\ninteger(8) :: value\n!$omp atomic\ntotal = total + value"
        yield "end subroutine"
        for number, body in enumerate(routines):
            yield f"subroutine run{number}\ninteger(8) :: copied(0:3)\ncopied = 0"
            yield from [*body, "end subroutine"]
        yield "end module\nuse random"
        yield from (f"call run{number}\nprint *, total" for number in range(len(routines)))
        yield "print *, cells\nend"
