import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_syncs_a_released_plugin_from_pypi(tmp_path):
    example = Path(__file__).parents[2] / "examples/sync_release.py"
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, example], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert {"Steps", "Edits", "Left for a person"} <= set(done.stdout.splitlines())
    assert re.search(r"Reached v0\.19\.0: [1-9] steps?, [1-9]\d* edits", done.stdout)
    assert re.search(r"^\w+ Adapt to vLLM \(v0\.18\.\d\.\.\.v0\.19\.0\)", done.stdout, re.MULTILINE)
