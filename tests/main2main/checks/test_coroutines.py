import pytest

from tests.main2main.checks.tools import check

PLAIN = "def load(name):\n    return name * 2\n"
ASYNC = f"async {PLAIN}"


def user(*lines):
    return "import asyncio, functools\nfrom vllm.core import load\nasync def run(loop):\n    " + "\n    ".join(lines)


AWAITED = [
    "await load('a')",
    "asyncio.run(load('a'))",
    "loop.run_until_complete(load('a'))",
    "await asyncio.gather(*(load(each) for each in 'ab'))",
    "pending = load('a')\n    await pending",
    "jobs = []; jobs.append(load('a'))\n    await asyncio.gather(*jobs)",
]


@pytest.mark.parametrize("code", ["load('a')", "print(load('a'))", "text = load('a')", "return load('a')"])
def test_a_plain_call_of_what_became_async(tmp_path, code):
    (finding,) = check(tmp_path, PLAIN, ASYNC, user(f"{code}  # !return-shape", "await load('b')"))
    assert (finding.severity, finding.symbol) == ("break", "vllm.core.load") and "now async" in finding.message


@pytest.mark.parametrize("code", [*AWAITED, "functools.partial(load, 'a')"])
def test_a_call_that_awaits_it_is_in_order(tmp_path, code):
    check(tmp_path, PLAIN, ASYNC, user(code))


@pytest.mark.parametrize("code", AWAITED)
def test_an_awaited_call_of_what_stopped_being_async(tmp_path, code):
    first, *rest = code.split("\n    ")
    check(tmp_path, ASYNC, PLAIN, user(f"{first}  # !return-shape", *rest, "load('b')"))


@pytest.mark.parametrize(("old", "new"), [(PLAIN, ASYNC), (ASYNC, PLAIN)])
def test_code_that_copes_with_both(tmp_path, old, new):
    check(tmp_path, old, new, user("text = load('a')", "if asyncio.iscoroutine(text): text = await text"))


def test_a_list_of_coroutines_is_not_itself_awaited(tmp_path):
    check(tmp_path, ASYNC, PLAIN, user("jobs = load('a')", "await asyncio.gather(*jobs)"))


def test_a_variable_that_another_function_awaits_is_another_variable(tmp_path):
    check(tmp_path, PLAIN, ASYNC, user("text = load('a')  # !return-shape") + "\nasync def other(text): await text")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("async def load(name) -> str: ...", "def load(name) -> Awaitable[str]: ..."),
        ("async def load(name): return await fetch(name)", "def load(name): return fetch(name)"),
        ("async def load(name) -> AsyncIterator[str]: ...", "def load(name) -> AsyncIterator[str]: ..."),
        ("async def load(name) -> str: return name", "def load(name) -> ObjectRef: return submit(name)"),
        (ASYNC, f"@make_async\n{PLAIN}"),
        (ASYNC, ASYNC.replace("name)", "name, again=False)")),
    ],
)
def test_what_can_still_be_awaited(tmp_path, old, new):
    check(tmp_path, old, new, user("await load('a')"))


def test_methods_generators_and_context_managers(tmp_path):
    source = """
    class Engine:
        {0}def stop(self) -> None: ...
        {0}def outputs(self): yield 1
        @{1}contextmanager
        {0}def paused(self): yield
    """
    plugin = """
    from vllm.core import Engine
    async def run(engine: Engine):
        engine.stop()  # !return-shape
        for _ in engine.outputs(): ...  # !return-shape
        with engine.paused(): ...  # !return-shape
        async for _ in engine.outputs(): ...
        async with engine.paused(): ...
        return [each async for each in engine.outputs()]
    """
    check(tmp_path, source.format("", ""), source.format("async ", "async"), plugin)


@pytest.mark.parametrize(("own", "mark"), [("def", "!patch-signature"), ("async def", "")])
def test_a_replacement_has_to_follow_too(tmp_path, own, mark):
    check(tmp_path, PLAIN, ASYNC, f"from vllm import core\n{own} mine(name): ...  # {mark}\ncore.load = mine")
