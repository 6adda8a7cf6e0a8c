"""A toy plugin and its upstream, with the changes that the bot's tests play on them."""

from dataclasses import dataclass

from tests.main2main.repos import Repo, make_plugin, make_upstream, run

WORKER = "vllm_toy/worker.py"
TOOLS = """\
def {name}(size, block):
    blocks = (size + block - 1) // block
    return blocks * block
"""
LEGACY = "def warm_up(device):\n    device.reset()\n    return device\n"


@dataclass
class Scene:
    upstream: Repo
    plugin: Repo
    """The bot's checkout."""
    flags: list

    @classmethod
    def create(cls, folder, flags):
        upstream = make_upstream(folder, {"vllm/tools.py": TOOLS.format(name="pad"), "vllm/legacy.py": LEGACY})
        files = {WORKER: "from vllm.tools import pad\n\nSIZE = pad(5, 4)\n"}
        files["vllm_toy/start.py"] = "from vllm.legacy import warm_up\n\nSTART = warm_up\n"
        return cls(upstream, make_plugin(folder, files, upstream), flags)

    def rename(self, name="round_up", subject="Rename the padding helper (#12)"):
        """A break that the bot mends."""
        return self.upstream.commit({"vllm/tools.py": TOOLS.format(name=name)}, subject)

    def remove(self, subject="Drop the warm-up (#13)"):
        """A break that needs a person."""
        return self.upstream.commit({"vllm/legacy.py": ""}, subject)

    def revert_removal(self):
        return self.upstream.commit({"vllm/legacy.py": LEGACY}, "Bring the warm-up back (#14)")

    def bot(self, *flags, exit_code=0):
        result = run("bot", self.plugin, self.upstream, *self.flags, *flags)
        assert result.exit_code == exit_code, result.output
        return result.output
