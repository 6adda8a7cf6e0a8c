"""A toy upstream and plugin, and the upstream commits that the tests of `sync` are made of."""

import shlex
import subprocess
import sys
from dataclasses import dataclass

from main2main.steps.walk import sync
from tests.main2main.repos import Repo, make_plugin, make_upstream, project

PIN = "vllm_commit.txt"
USER = "vllm_toy/user.py"
SIZES = "vllm_toy/sizes.py"
PYTHON = f"{shlex.quote(sys.executable)} -S"
WORKS = f"{PYTHON} -c 'import vllm_toy.user as u, vllm_toy.sizes as s; assert u.run() == 7 and s.size() == 16'"
"""A verification that runs all of the plugin."""

SCALE = """
def {name}(value, factor):
    product = value * factor
    rounded = round(product)
    return rounded + {offset}
"""
BLOCK = "def block_size():\n    return 16\n"


@dataclass(frozen=True)
class Scene:
    upstream: Repo
    plugin: Repo
    start: str
    base: str
    """The plugin's commit before any sync."""

    @classmethod
    def create(cls, folder, plugin_files=()):
        upstream = make_upstream(
            folder, {"vllm/maths.py": SCALE.format(name="scale", offset=1), "vllm/blocks.py": BLOCK}
        )
        files = {
            USER: "from vllm.maths import scale\n\n\ndef run():\n    return scale(2, 3)\n",
            SIZES: "from vllm.blocks import block_size\n\n\ndef size():\n    return block_size()\n",
        }
        plugin = make_plugin(folder, files | dict(plugin_files), upstream)
        return cls(upstream, plugin, upstream.head, plugin.head)

    def quiet(self, count=1):
        for _ in range(count):
            self.upstream.commit({"vllm/other.py": f"PARENT = '{self.upstream.head}'\n"}, "Quiet")
        return self.upstream.head

    def rename(self, name, subject="Rename"):
        """Mechanical."""
        return self.upstream.commit({"vllm/maths.py": SCALE.format(name=name, offset=1)}, subject)

    def remove(self):
        """Needs a person."""
        return self.upstream.commit({"vllm/blocks.py": "UNRELATED = 1\n"}, "Drop block_size")

    def restore(self):
        return self.upstream.commit({"vllm/blocks.py": BLOCK}, "Revert the drop")

    def spoil(self):
        """Only running the plugin shows it."""
        return self.upstream.commit({"vllm/blocks.py": BLOCK.replace("16", "32")}, "Larger blocks")

    def mend_by_hand(self):
        return self.plugin.commit({SIZES: "def size():\n    return 16\n"}, "Do without block_size")

    def sync(self, **settings):
        return sync(project(self.plugin, self.upstream, **settings))

    @property
    def pin(self):
        return self.plugin.read(PIN).strip()

    @property
    def status(self):
        return self.plugin.git("status", "--porcelain")

    def changed(self):
        return self.plugin.git("diff", "--name-only", self.base, "HEAD").split()

    def works(self):
        path = {"PYTHONPATH": str(self.upstream.path), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.run(WORKS, shell=True, cwd=self.plugin.path, env=path).returncode == 0


def ends(outcome):
    return [step.end.id for step in outcome.steps]


def open_symbols(outcome):
    return [item.finding.symbol for item in outcome.open_items]
