"""Changes to upstream that several kinds of rewrite are tried on."""

from tests.main2main.rewrites.pairs import Pair

TOOLS = "def scale(value):\n    return value * 2 + 1\n\n\ndef shift(value):\n    return value - 7\n"
KEEP = "def keep():\n    return 'kept'\n"
MODULE_MOVES = Pair({"vllm/core.py": KEEP, "vllm/old.py": TOOLS}, {"vllm/old.py": None, "vllm/tools.py": TOOLS})
SYMBOLS_MOVE = Pair(f"{KEEP}\n\n{TOOLS}", {"vllm/core.py": KEEP, "vllm/tools.py": TOOLS})
RENAMED = Pair(TOOLS, TOOLS.replace("scale", "stretch"))

CONFIG = """
    class Config:
        def __init__(self):
            self.NAME = [4, 8]

        def largest(self):
            return max(self.NAME)
    """
FIELD = Pair(CONFIG.replace("NAME", "points"), CONFIG.replace("NAME", "ends"))
