import os

import pytest
import torch

from graft_kernels import Path


@pytest.fixture(scope="session")
def device():
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return "cpu" if accelerator is None else accelerator.type


def pytest_generate_tests(metafunc):
    if "path" in metafunc.fixturenames:
        # Without an accelerator, test_interpreter.py runs the Triton cases in a process of their own.
        has_triton = torch.accelerator.is_available() or os.environ.get("TRITON_INTERPRET") == "1"
        paths = [path for path in Path if has_triton or path is not Path.TRITON]
        metafunc.parametrize("path", paths, ids=[path.value for path in paths], scope="module")
