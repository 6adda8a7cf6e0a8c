"""A small random upstream, a plugin that leans on all of it, and random changes to its API."""

import random
from dataclasses import dataclass, field
from itertools import count

WORDS = ["size", "depth", "width", "rank", "block", "token", "layer", "batch", "scale", "limit"]


@dataclass
class Function:
    name: str
    module: str
    salt: int
    weights: dict[str, int]
    """By parameter, in order. Each weighs differently, so that an argument in a wrong place shows in the result."""
    values: dict[str, int]
    """What upstream's own call passes."""
    defaults: set[str] = field(default_factory=set)
    by_keyword: bool = False

    @property
    def parameters(self):
        return ", ".join(f"{name}=0" if name in self.defaults else name for name in self.weights)

    @property
    def result(self):
        return " + ".join([str(self.salt), *(f"{weight} * {name}" for name, weight in self.weights.items() if weight)])

    def arguments(self, values, positional):
        names = list(self.weights)
        return ", ".join(
            str(values[name]) if index < positional else f"{name}={values[name]}" for index, name in enumerate(names)
        )

    @property
    def own_call(self):
        return f"{self.name}({self.arguments(self.values, 0 if self.by_keyword else 99)})"


class World:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count(1)
        self.functions = [self.function(module) for module in ("maths", "maths", "shapes")]
        self.methods = [self.function("runner") for _ in range(2)]

    def name(self, words=1):
        return "_".join([*self.random.sample(WORDS, words), str(next(self.numbers))])

    def function(self, module):
        # One parameter is idle, and so can be removed.
        weights = dict(zip([self.name() for _ in range(3)], self.random.sample([1, 10, 0], 3), strict=True))
        values = {name: self.random.randint(1, 9) for name in weights}
        salt = 1000 * next(self.numbers)
        return Function(self.name(2), module, salt, weights, values, by_keyword=self.random.random() < 0.5)

    def upstream(self):
        files = {f"vllm/{module}.py": None for module in ("maths", "shapes", "extra")}
        for each in self.functions:
            path = f"vllm/{each.module}.py"
            files[path] = (files[path] or "") + f"def {each.name}({each.parameters}):\n    return {each.result}\n\n\n"
        runner = "".join(f"from vllm.{each.module} import {each.name}\n" for each in self.functions)
        calls = [each.own_call for each in self.functions] + [f"self.{each.own_call}" for each in self.methods]
        runner += "\n\nclass Runner:\n    def run(self):\n"
        runner += "".join(f"        print({call})\n" for call in calls)
        for each in self.methods:
            runner += f"\n    def {each.name}(self, {each.parameters}):\n        return {each.result}\n"
        return files | {"vllm/runner.py": runner}

    def plugin(self):
        imports, lines = ["from vllm.runner import Runner"], ["class Mine(Runner):"]
        for each in self.methods:
            forwarded = each.arguments({name: name for name in each.weights}, self.random.randint(0, 3))
            lines += [
                f"    def {each.name}(self, {each.parameters}):",
                f"        return -super().{each.name}({forwarded})",
            ]
        lines.append("Mine().run()")
        for each in self.functions:
            statement, callee = self.random.choice(
                [
                    (f"from vllm.{each.module} import {each.name}", each.name),
                    (f"from vllm.{each.module} import {each.name} as my_{each.name}", f"my_{each.name}"),
                    (f"from vllm import {each.module}", f"{each.module}.{each.name}"),
                    (f"import vllm.{each.module}", f"vllm.{each.module}.{each.name}"),
                ]
            )
            values = {name: self.random.randint(1, 9) for name in each.weights}
            imports.append(statement)
            lines.append(f"print({callee}({each.arguments(values, self.random.randint(0, 3))}))")
        return "\n".join([*dict.fromkeys(imports), "", *lines, ""])

    def change(self):
        """Changes the API, but not what anything computes. Returns a subject for the commit."""
        target = self.random.choice(self.functions + self.methods)
        changes = [self.rename, self.rename_parameter, self.add_parameter, self.remove_parameter, self.reorder]
        change = self.random.choice(changes + [self.move] * 2 * (target in self.functions))
        change(target)
        return f"{change.__name__} {target.name}"

    def rename(self, target):
        target.name = self.name(2)

    def move(self, target):
        target.module = self.random.choice([each for each in ("maths", "shapes", "extra") if each != target.module])

    def rename_parameter(self, target):
        old, new = self.random.choice([name for name in target.weights if name not in target.defaults]), self.name()
        target.weights = {new if name == old else name: weight for name, weight in target.weights.items()}
        target.values[new] = target.values[old]

    def add_parameter(self, target):
        name, items = self.name(), list(target.weights.items())
        optional = self.random.random() < 0.5
        place = len(items) if optional else self.random.randint(0, len(items) - len(target.defaults))
        target.weights, target.values[name] = dict([*items[:place], (name, 100), *items[place:]]), 0
        target.defaults |= {name} if optional else set()

    def remove_parameter(self, target):
        target.weights = {name: weight for name, weight in target.weights.items() if weight}

    def reorder(self, target):
        required = [name for name in target.weights if name not in target.defaults]
        order = self.random.sample(required, len(required)) + [name for name in target.weights if name not in required]
        target.weights = {name: target.weights[name] for name in order}
