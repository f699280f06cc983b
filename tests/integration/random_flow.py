"""Seeded random flow graphs, and their source in C++. span_oracle.py reads the same graphs.

Each graph gets a few numbered items, and every node sees each of them once. A node's cost depends
on the item, so a message that is taken for another's changes the span.
"""

import random
from dataclasses import dataclass

ITEMS = 3
HOLDERS = ("broadcast", "buffer", "queue", "sequencer")


@dataclass
class Node:
    kind: str  # one of HOLDERS, or input, function, multifunction, join or continue
    inputs: tuple = ()  # earlier nodes
    units: tuple = (0,) * ITEMS  # for each item
    limit: int = 0


def generate(seed):
    """A continue node waits for all items of all its inputs, and feeds only other such nodes."""
    chance = random.Random(seed)

    def costs():
        return tuple(chance.choice([0, 1, 1, 2]) for _ in range(ITEMS))

    def recent():
        return chance.choice(range(len(nodes))[-3:])

    def body(kind):
        return Node(kind, (recent(),), costs(), chance.choice([0, 0, 1, 2]))

    nodes = [Node("input", (), costs())]
    nodes.append(body("function"))
    for _ in range(3):
        roll = chance.random()
        if roll < 0.35:
            nodes.append(Node("join", tuple(chance.sample(range(len(nodes)), 2))))
        elif roll < 0.8:
            nodes.append(Node(chance.choice(HOLDERS), (recent(),)))
        nodes.append(body(chance.choice(["function", "multifunction"])))
    for _ in range(2):
        nodes.append(Node("continue", tuple(chance.sample(range(len(nodes)), 2)), costs()))
    return nodes


PRELUDE = """\
#include "tbb-cases.h"
#include <array>
#include <tbb/flow_graph.h>
using namespace tbb::flow;
using Units = std::array<int, ITEMS>;
using Pair = std::tuple<int, int>;
using Multi = multifunction_node<int, std::tuple<int>>;
static void work(int units) { burn(units * UNIT_MS); }
struct Read {
  Units units;
  int next = 0;
  int operator()(tbb::flow_control &flow) {
    next < ITEMS ? work(units[next]) : flow.stop();
    return next++;
  }
};
struct Body {
  Units units;
  int operator()(int item) const { return work(units[item]), item; }
  void operator()(int item, Multi::output_ports_type &ports) const {
    work(units[item]);
    std::get<0>(ports).try_put(item);
    work(1);
  }
  void operator()(continue_msg) const { work(units[0]); }
};
struct Number { size_t operator()(int item) const { return item; } };
struct First { int operator()(const Pair &pair) const { return std::get<0>(pair); } };
struct Signal { void operator()(int) const {} };"""


def declaration(nodes, i):
    """The last object in it is called `n` and the node's number, and sends to every successor."""
    node = nodes[i]
    units = "{{" + ", ".join(map(str, node.units)) + "}}"
    sources = [f"n{j}" for j in node.inputs]
    if node.kind == "input":
        return [f"input_node<int> n{i}(g, Read{units});"]
    if node.kind == "join":
        return [
            f"join_node<Pair, tag_matching> j{i}(g, Number(), Number());",
            *(f"make_edge({name}, input_port<{p}>(j{i}));" for p, name in enumerate(sources)),
            f"function_node<Pair, int> n{i}(g, unlimited, First()); make_edge(j{i}, n{i});",
        ]
    if node.kind == "continue":
        counted = [j for j in node.inputs if nodes[j].kind != "continue"]
        more = (ITEMS - 1) * len(counted)
        lines = [f"continue_node<continue_msg> n{i}(g, {more}, Body{units});"]
        for j in counted:
            lines += [f"function_node<int> s{i}_{j}(g, unlimited, Signal());"]
            lines += [f"make_edge(n{j}, s{i}_{j}); make_edge(s{i}_{j}, n{i});"]
        return lines + [f"make_edge(n{j}, n{i});" for j in node.inputs if j not in counted]
    made = {
        "function": f"function_node<int, int> m{i}(g, {node.limit}, Body{units});",
        "multifunction": f"Multi m{i}(g, {node.limit}, Body{units});",
        "sequencer": f"sequencer_node<int> m{i}(g, Number());",
    }.get(node.kind, f"{node.kind}_node<int> m{i}(g);")
    output = f"output_port<0>(m{i})" if node.kind == "multifunction" else f"m{i}"
    return [
        made,
        f"broadcast_node<int> n{i}(g);",
        f"make_edge({sources[0]}, m{i}); make_edge({output}, n{i});",
    ]


def source(graphs, unit_ms):
    """One file that runs the graph named by its argument."""
    lines = [f"#define ITEMS {ITEMS}", f"#define UNIT_MS {unit_ms}", PRELUDE]
    for name, nodes in graphs.items():
        lines += [f"static void {name}() {{", "graph g;"]
        lines += [line for i in range(len(nodes)) for line in declaration(nodes, i)]
        lines += ["n0.activate();", "g.wait_for_all();", "}"]
    cases = ", ".join(f"CASE({name})" for name in graphs)
    return "\n".join([*lines, f"MAIN({cases})", ""])
