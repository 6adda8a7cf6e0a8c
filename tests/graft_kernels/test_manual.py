import re
from pathlib import Path


def test_the_manuals_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/kernels.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert names["cache"].state[1:].any()
    assert not names["cache"].state[0].any()
