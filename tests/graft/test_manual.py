import re
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "patches.md"


@pytest.mark.slow
def test_the_examples_run_against_vllm(world):
    world.write("test_examples", "\n".join(re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)))
    script = "import pytest\nraise SystemExit(pytest.main(['-p', 'graft.testing', 'test_examples.py']))"
    assert "1 passed" in world.run(script, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").stdout
