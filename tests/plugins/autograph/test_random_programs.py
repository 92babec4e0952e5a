"""Seeded programs of nested branches, loops and jumps must give traced what they give on Python's integers."""

import random
import runpy

import pytest

import oprack as tf

VARIABLES = ["a", "b", "c", "box.value"]


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.count = 0

    def number(self):
        x, y = self.rng.choices([*VARIABLES, "n", "k", "1", "2", "3"], k=2)
        return self.rng.choice([x, f"({x} + {y}) % 7", f"({x} * 3 - {y}) % 5", f"({x} if {y} > 1 else {y})"])

    def condition(self):
        x, y = (f"{self.number()} {self.rng.choice(['<', '>=', '=='])} {self.number()}" for _ in range(2))
        return self.rng.choice([x, x, f"{x} and {y}", f"{x} or not {y}", f"0 < {self.number()} < 4"])

    def block(self, depth, in_loop):
        return [f"    {line}" for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        rng, self.count = self.rng, self.count + 1
        name, target = f"t{self.count}", rng.choice(VARIABLES)
        kind = rng.choice(["assign", "assign", "temporary", "jump"] + ["if", "if", "for", "while", "try"] * (depth > 0))
        if kind == "assign":
            return [f"{target} {rng.choice(['=', '+='])} {self.number()}"]
        if kind == "temporary":
            return [f"{name} = {self.number()}", *self.statement(depth, in_loop), f"{target} = {name} + 1"]
        if kind == "jump":
            jumps = [f"return {self.number()}, box.value", *["break", "continue"] * 2 * in_loop]
            return [f"if {self.condition()}:", f"    {rng.choice(jumps)}"]
        orelse = ["else:", *self.block(depth - 1, in_loop)] if rng.random() < 0.4 else []
        if kind == "if":
            return [f"if {self.condition()}:", *self.block(depth - 1, in_loop), *orelse]
        if kind == "try":
            return ["try:", *self.block(depth - 1, in_loop), "except KeyError:", "    raise", *orelse]
        body = self.block(depth - 1, True)
        if kind == "for":
            items = rng.choice(["range(n % 3)", "range(2)", "numbers(2)"])
            return [f"for {name} in {items}:", f"    {target} += {name}", *body, *orelse]
        return [f"{name} = 0", f"while {name} < {rng.choice(['n', '2'])}:", f"    {name} += 1", *body, *orelse]

    def program(self):
        start = ["def f(n, k, numbers):", "    a, b, c, box = 0, 1, n, type('Box', (), {'value': 2})()"]
        return "\n".join([*start, *self.block(3, False), "    return a + 10 * b + 100 * c, box.value", ""])


@pytest.mark.parametrize("seed", range(6, 12))
def test_a_random_program(seed, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(source := Writer(seed).program())
    f = runpy.run_path(str(path))["f"]
    converted, traced = tf.autograph.to_graph(f), tf.function(f)
    for n in range(5):
        expected = f(n, seed % 3, range)
        assert converted(n, seed % 3, range) == expected, source
        assert tuple(map(int, traced(tf.constant(n), seed % 3, tf.range))) == expected, source
