"""The V1 runner imports the draft-model proposer whether or not it is used. A build may lack it."""

import sys
from importlib.util import find_spec
from types import ModuleType
from typing import Any

MODULE = "vllm.v1.spec_decode.draft_model"


class DraftModelProposer:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError(f"draft_model speculation needs {MODULE}, which this vLLM does not have")


def make_optional() -> None:
    if not sys.modules.get(MODULE) and find_spec(MODULE) is None:
        sys.modules[MODULE] = ModuleType(MODULE)
        vars(sys.modules[MODULE]).update(DraftModelProposer=DraftModelProposer)
