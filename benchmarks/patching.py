"""What `graft` costs: on a call, on import, and on the import of vLLM. Beside wrapt and a direct call, in CPU time."""

import ast
import gc
import inspect
import json
import os
import random
import subprocess
import sys
import textwrap
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

QUIET = {"VLLM_PLUGINS": "", "VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "OMP_NUM_THREADS": "1"}
ORDERS = ("before", "after")


def direct(x: int, y: int = 1) -> int:
    return x + y


def replaced(x: int, y: int = 1) -> int:
    return x - y


def copied(x: int, y: int = 1) -> int:
    return x - y


def edited(x: int, y: int = 1) -> int:
    return x - y


def wrapped(x: int, y: int = 1) -> int:
    return x + y


def wrapped_variadic(x: int, y: int = 1) -> int:
    return x + y


def wrapped_mixed(x: int, y: int = 1) -> int:
    return x + y


def calls() -> None:
    import wrapt

    from graft import Registry

    patches = Registry("benchmark")
    # A replacement is copied if it comes from its target's own package, which a plugin's does not.
    foreign = eval("lambda x, y=1: x + y", {"__name__": "plugin"})
    patches.replace("__main__:replaced", by=foreign, why="To be timed.")
    patches.replace("__main__:copied", by=lambda x, y=1: x + y, why="To be timed.")
    patches.edit("__main__:edited", old="x - y", new="x + y", why="To be timed.")
    patches.wrap("__main__:wrapped", by=lambda original, x, y=1: original(x, y), why="To be timed.")
    patches.wrap("__main__:wrapped_variadic", by=lambda original, *a, **k: original(*a, **k), why="To be timed.")
    patches.wrap("__main__:wrapped_mixed", by=lambda original, x, *a, **k: original(x, *a, **k), why="To be timed.")
    patches.activate()
    original = direct
    functions = {
        "direct": direct,
        "replace": replaced,
        "replace, by a copy": copied,
        "edit": edited,
        "wrap, parameters named": wrapped,
        "wrap, *args and **kwargs": wrapped_variadic,
        "wrap, some of each": wrapped_mixed,
        "the last as a closure": lambda x, *a, **k: original(x, *a, **k),
        "wrapt.FunctionWrapper": wrapt.FunctionWrapper(direct, lambda original, _, a, k: original(*a, **k)),
    }
    assert {function(1, 2) for function in functions.values()} == {3}

    def once(function: object) -> float:
        return timeit.timeit("f(1, 2)", timer=time.process_time, number=50_000, globals={"f": function}) / 50_000

    rounds = [{name: once(function) for name, function in functions.items()} for _ in range(40)]
    best = {name: min(times[name] for times in rounds) for name in functions}
    wrapt_adds = best["wrapt.FunctionWrapper"] - best["direct"]
    print("One call")
    for name, seconds in best.items():
        verdict = ""
        if name in ("replace", "replace, by a copy", "edit"):
            verdict = f"{seconds / best['direct']:.2f} of a direct call (target 1.10)"
        elif name.startswith("wrap,"):
            verdict = f"adds {(seconds - best['direct']) / wrapt_adds:.2f} of what wrapt adds (target 0.25)"
        elif name == "the last as a closure":
            verdict = f"adds {(seconds - best['direct']) / wrapt_adds:.2f}: the wrapper's own code, without graft"
        print(f"  {name:26}{seconds * 1e9:6.0f} ns   {verdict}".rstrip())


def imports() -> None:
    def cost(module: str) -> float:
        code = f"from time import process_time as now; start = now(); import {module}; print(now() - start)"
        return float(subprocess.check_output([sys.executable, "-c", code], env=_environment()))

    rounds = [(cost("graft"), cost("wrapt")) for _ in range(9)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"Import\n  graft {ours * 1e3:.1f} ms, wrapt {theirs * 1e3:.1f} ms: {ours / theirs:.2f} of it (target 2)")


def startup() -> None:
    targets = _in_child("survey")
    random.Random(0).shuffle(targets)
    print("Patches of real vLLM functions, a third each by replace, wrap and edit")
    for order in ORDERS:
        costs = {}
        for count in (200, 2000):
            runs = [_in_child("patch", order, targets[:count]) for _ in range(2)]
            costs[count], in_schemas, vllm = min(runs)
            share = f"{costs[count] / vllm:.1%} of `from vllm import LLM`, {vllm:.1f} s (target 2%)"
            verdict = share if count == 200 else f"{costs[count] / costs[200]:.1f} times the 200 (target 10)"
            times = f"{costs[count] * 1e3:5.0f} ms, {in_schemas * 1e3:3.0f} of them on pydantic's schemas"
            print(f"  {count:5} activated {order:6} the import {times}   {verdict}")


def survey() -> list[tuple[str, str, str]]:
    """Each function that `from vllm import LLM` defines and does not call, with a statement of it and a stub for it."""
    called = set()
    sys.setprofile(lambda frame, event, _: called.add(frame.f_code))
    from vllm import LLM  # noqa: F401

    sys.setprofile(None)
    targets = []
    for function in _functions_of_vllm():
        if function.__code__ not in called and not function.__code__.co_filename.startswith("<"):
            source = inspect.getsource(function)
            match ast.parse("if True:\n" + textwrap.indent(source, " ")).body:
                case [ast.If(body=[ast.FunctionDef(body=[*_, ast.Return() as last]) as definition])]:
                    if ast.unparse(definition).count(statement := ast.unparse(last)) == 1 and "\\n" not in statement:
                        targets.append((f"{function.__module__}:{function.__qualname__}", statement, _stub(function)))
    return sorted(set(targets))


def _stub(function: FunctionType) -> str:
    """The source of a lambda with the function's parameters."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else None) for p in parameters]
    return f"lambda {str(inspect.Signature(bare))[1:-1]}: None"


def _functions_of_vllm() -> Iterator[FunctionType]:
    for name, module in list(sys.modules.items()):
        if name.startswith("vllm."):
            classes = [value for value in vars(module).values() if isinstance(value, type)]
            for prefix, owner in [("", module), *((f"{cls.__name__}.", cls) for cls in classes)]:
                for key, value in vars(owner).items():
                    plain = type(value) is FunctionType and not hasattr(value, "__wrapped__")
                    if plain and (value.__module__, value.__code__.co_qualname) == (name, prefix + key):
                        yield value


def patch(order: str, targets: list[tuple[str, str, str]]) -> tuple[float, float, float]:
    """The time in `graft` until the last patch is applied, the part of it on schemas, and the time outside."""
    from graft import Registry, pydantic_schemas

    spent, stubs = Counter[str](), [eval(stub) for _, _, stub in targets]
    young, full = Counter[str](), Counter[str]()

    # A young collection is paid by whoever filled it. A full one is due to the whole import and falls on whoever
    # happens to allocate, so it is taken from there and shared out as the young ones, which bring it on, were caused.
    def on_collection(phase: str, details: dict[str, int]) -> None:
        if details["generation"] == 2:
            full["all"] += time.process_time() * (-1 if phase == "start" else 1)
        elif phase == "start":
            young["all"] += 1

    def timed(account: str, work: Callable[..., Any]) -> Any:
        def run(*args: Any) -> None:
            young_before, full_before, start = young["all"], full["all"], time.process_time()
            work(*args)
            spent[account] += time.process_time() - start - (full["all"] - full_before)
            young[account] += young["all"] - young_before

        return run

    gc.callbacks.append(on_collection)
    Registry._imported = timed("graft", Registry._imported)
    pydantic_schemas.refresh = timed("schemas", pydantic_schemas.refresh)

    def declare_and_activate() -> None:
        for index, (target, statement, _) in enumerate(targets):
            terms: Any = {"why": "To be timed.", "versions": ">=0.1"}
            if index % 3 == 0:
                patches.replace(target, by=stubs[index], **terms)
            elif index % 3 == 1:
                patches.wrap(target, by=lambda original, *args, **kwargs: original(*args, **kwargs), **terms)
            else:
                patches.edit(target, old=statement, new="return None", **terms)
        patches.activate()

    patches, start = Registry("benchmark"), time.process_time()
    import vllm  # noqa: F401  # the earliest that a plugin can run

    if order == "before":
        timed("graft", declare_and_activate)()
    from vllm import LLM  # noqa: F401

    if order == "after":
        timed("graft", declare_and_activate)()
    total = time.process_time() - start
    for account in spent:
        spent[account] += full["all"] * young[account] / young["all"]
    assert {record.state for record in patches.status()} == {"applied"}
    return spent["graft"], spent["schemas"], total - spent["graft"]


def _environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | QUIET


def _in_child(function: str, *arguments: object) -> Any:
    command = [sys.executable, __file__, function]
    result = subprocess.run(command, input=json.dumps(arguments), env=_environment(), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return json.loads(result.stdout.splitlines()[-1])


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(globals()[sys.argv[1]](*json.load(sys.stdin))))
    else:
        calls()
        imports()
        startup()
