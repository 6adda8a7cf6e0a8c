import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(torch.accelerator.is_available(), reason="the kernels run for real here")
def test_the_triton_path_in_tritons_interpreter():
    # Triton decides between compiling and interpreting as it is imported, so this takes a process of its own.
    command = [sys.executable, "-m", "pytest", "-q", "-k", "triton", str(Path(__file__).with_name("test_paths.py"))]
    run = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
