"""Writes a random C program with exact frames: generate.py SEED FUNCTIONS.

Each call lists exactly the references that are live after it. The program prints a checksum of what
it has computed, and then how many frames were exact and how many bytes moved.
"""

import random
import sys

PRELUDE = """#include <stdio.h>
#include <tenure/exact.h>
#include <tenure/runtime.h>
#include <tenure/collect.h>

typedef struct cell { struct cell *left, *right; unsigned long number; } cell;
static tnr_kind kind;
static unsigned long sum;
static long fuel;
"""

MAIN = """
static void run(tnr_thread *self)
{
    cell *seed = 0, *kept = 0;
    size_t round;
    for (round = 0; round < 40; round++) {
        fuel = 60;
        TNR_MAKE(kept, self, kind, cell, (kept, 0, round), kept, seed);
        TNR_CALL(seed, entries[round % (sizeof entries / sizeof *entries)], (self, seed), kept);
        sum += kept->number;
    }
}

int main(void)
{
    tnr_thread *self;
    tnr_statistics statistics;
    if (tnr_start(0, &self) != TNR_OK || tnr_use_stack_maps(self) != TNR_OK)
        return 1;
    tnr_field fields[] = {{0, 2 * sizeof(cell *), TNR_POINTER}};
    kind = tnr_kind_define_struct("cell", 8, TNR_MOVES, sizeof(cell), fields, 1, 0, TNR_RAW);
    run(self);
    statistics = tnr_get_statistics();
    printf("%lu %lu %lu\\n", sum, (unsigned long)statistics.exact_frames,
           (unsigned long)statistics.moved_bytes);
    return 0;
}
"""


class Function:
    """Each statement takes the references that are live after it, and gives (text, live before)."""

    def __init__(self, rng, number, arities):
        self.rng, self.number, self.arities = rng, number, arities
        self.references = [f"r{i}" for i in range(arities[number] + rng.choice([1, 2, 4, 14]))]
        self.loops = 0

    def pick(self):
        return self.rng.choice(self.references)

    def call(self, live):
        callee = self.rng.randrange(len(self.arities))
        target, arguments = self.pick(), [self.pick() for _ in range(self.arities[callee])]
        kept = live - {target}
        operands = ", ".join([f"(self, {', '.join(arguments)})", *sorted(kept)])
        return f"TNR_CALL({target}, f{callee}, {operands});", kept | set(arguments)

    def make(self, live):
        target, left, right = self.pick(), self.pick(), self.pick()
        kept = live - {target} | {left, right}
        return (f"TNR_MAKE({target}, self, kind, cell, ({left}, {right}, sum + n), "
                f"{', '.join(sorted(kept))});"), kept

    def use(self, live):
        source, other = self.pick(), self.pick()
        return (f"if ({source}) {{ sum = sum * 31 + {source}->number + ({source} == {other}); "
                f"n += {source}->left != 0; x += (double)n; }}"), live | {source, other}

    def load(self, live):
        target, source = self.pick(), self.pick()
        side = self.rng.choice(["left", "right"])
        return (f"{target} = {source} && {source}->{side} ? {source}->{side} : {source};",
                live - {target} | {source})

    def store(self, live):
        target, source = self.pick(), self.pick()
        return (f"if ({target}) tnr_store(self, &{target}->right, {source});",
                live | {target, source})

    def branch(self, live, depth):
        (first, before_first), (second, before_second) = (self.block(live, depth) for _ in "ab")
        condition = f"(sum + n) % {self.rng.choice([2, 3, 50])}"
        return f"if ({condition}) {{ {first} }} else {{ {second} }}", before_first | before_second

    def switch(self, live, depth):
        cases = [self.block(live, depth + 1) for _ in range(5)]
        text = " ".join(f"case {i}: {body} break;" for i, (body, _) in enumerate(cases))
        return f"switch (sum % 6) {{ {text} }}", live.union(*(before for _, before in cases))

    def loop(self, live, depth):
        self.loops += 1
        counter, state = f"i{self.loops}", self.rng.getstate()
        while True:
            self.rng.setstate(state)
            body, before = self.block(live, depth)
            if before <= live:
                return f"for (int {counter} = 0; {counter} < 2; {counter}++) {{ {body} }}", live
            live = live | before

    def block(self, live, depth):
        statements = []
        for _ in range(self.rng.randint(1, 3) if depth else self.rng.randint(4, 9)):
            if depth < 2 and self.rng.random() < 0.2:
                nested = self.rng.choice([self.branch, self.loop, self.switch])
                text, live = nested(live, depth + 1)
            else:
                simple = [self.call, self.use] * 2 + [self.make, self.load, self.store]
                text, live = self.rng.choice(simple)(live)
            statements.insert(0, text)
        return "\n    ".join(statements), live

    def heading(self):
        parameters = ", ".join(f"cell *r{i}" for i in range(self.arities[self.number]))
        return f"static cell *f{self.number}(tnr_thread *self, {parameters})"

    def definition(self):
        result = self.pick()
        body, _ = self.block({result}, 0)
        variables = " ".join(f"cell *{name} = 0;"
                             for name in self.references[self.arities[self.number]:])
        return (f"{self.heading()}\n{{\n    {variables} unsigned long n = sum & 7; double x = 0;\n"
                f"    if (--fuel < 0) return r0;\n    {body}\n"
                f"    sum += n + (unsigned long)x;\n    return {result};\n}}\n")


def program(seed, count):
    rng = random.Random(seed)
    arities = [1 if i % 4 == 0 else rng.choice([2, 3, 5, 8]) for i in range(count)]
    functions = [Function(rng, number, arities) for number in range(count)]
    entries = ", ".join(f"f{i}" for i in range(0, count, 4))
    return "\n".join([PRELUDE, *(f"{f.heading()};" for f in functions),
                      *(f.definition() for f in functions),
                      f"static cell *(*const entries[])(tnr_thread *, cell *) = {{{entries}}};",
                      MAIN])


if __name__ == "__main__":
    print(program(int(sys.argv[1]), int(sys.argv[2])))
