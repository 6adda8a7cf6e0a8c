import functools
from dataclasses import dataclass

import pytest

from tests.graft_npu import engines, models
from tests.graft_npu.lines import OLDER, PINNED, Line


@pytest.fixture(scope="session")
def lines():
    """Each line's process, started when first asked for."""
    started = {}
    yield lambda version: started.get(version) or started.setdefault(version, Line(version))
    for line in started.values():
        line.close()


@pytest.fixture(params=[PINNED, OLDER])
def line(request, lines):
    return lines(request.param)


@dataclass(frozen=True)
class Runner:
    line: Line
    v2: bool

    def call(self, function, *args, **kwargs):
        return self.line.call(function, *args, env={"VLLM_USE_V2_MODEL_RUNNER": str(int(self.v2))}, **kwargs)

    def generate(self, *args, **options):
        run = self.call(engines.generate, *args, **options)
        assert set(run.runners) == {engines.V2 if self.v2 else engines.V1}
        return run


@pytest.fixture(params=[(PINNED, True), (OLDER, True), (OLDER, False)], ids=[PINNED, f"{OLDER}-V2", f"{OLDER}-V1"])
def runner(request, lines):
    """Each model runner of each line."""
    version, v2 = request.param
    return Runner(lines(version), v2)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return functools.cache(lambda name: models.build(name, tmp_path_factory.mktemp("model")))
