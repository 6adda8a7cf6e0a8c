"""Before and after, with a real upstream repository and the real analysis. Both versions of the plugin are run.

Upstream and the plugin are each a dict of files, or the text of `vllm/core.py` and of `vllm_toy/main.py`.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from main2main.analyzer import Analyzer
from main2main.plugin import Plugin
from main2main.rewrites import rewrite
from main2main.upstream.clone import Clone
from tests.main2main.repos import as_bytes, make_history

MAIN = "vllm_toy/main.py"
GUARD = 'vllm_version_is("{release}")'
GUARD_MODULE = "import vllm\n\n\ndef vllm_version_is(version):\n    return vllm.__version__ == version\n"


def encoded(files, default):
    files = files if isinstance(files, dict) else {default: files}
    return {path: as_bytes(text) for path, text in files.items()}


def output(upstream, plugin, version="0.0.0"):
    """What the plugin prints on that upstream or, if it fails, the last line of the error."""
    with tempfile.TemporaryDirectory() as folder:
        for path, data in {"vllm/__init__.py": f"__version__ = {version!r}".encode(), **upstream, **plugin}.items():
            if data is not None:
                (Path(folder) / path).parent.mkdir(parents=True, exist_ok=True)
                (Path(folder) / path).write_bytes(data)
        command = [sys.executable, "-SB", "-c", "import vllm_toy.main"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else "failed: " + done.stderr.splitlines()[-1]


@dataclass
class Pair:
    """Upstream's two versions. The first is also the release, 1.0.0."""

    old: dict | str
    new: dict | str

    def __post_init__(self):
        self.old = encoded(self.old, "vllm/core.py")
        self.new = self.old | encoded(self.new, "vllm/core.py")

    def rewrites(self, code, expected, *, release=False, guard=None, prints=None):
        """The plugin becomes `expected`, and prints on main what it printed before, unless `prints` says otherwise."""
        plugin, result, findings = self.apply(code, release, guard)
        assert [item.why for item in result.left] == []
        assert _texts(result.files) == _texts(encoded(expected, MAIN))
        assert [each.message for each in findings if each.is_open_break] == []
        was, now = output(self.old, plugin.files, "1.0.0"), plugin.with_files(result.files).files
        assert was and not was.startswith("failed"), was
        assert output(self.new, now, "1.0.1.dev1") == (prints or was)
        if release:
            assert output(self.old, now, "1.0.0") == was
        return result

    def shims(self, code, expected, **options):
        result = self.rewrites(code, expected, release=True, **options)
        assert result.shims

    def suits_both(self, code, expected, **options):
        assert not self.rewrites(code, expected, release=True, **options).shims

    def leaves(self, code, because, *, release=False, guard=None):
        """The plugin must not change, and the reason holds these words."""
        _, result, _ = self.apply(code, release, guard)
        assert _texts(result.files) == {}
        assert because in " ".join(item.why for item in result.left)

    def apply(self, code, release, guard):
        """The plugin, its rewrite, and what a check of the result finds."""
        files = {"vllm_toy/__init__.py": b"", **encoded(code, MAIN)}
        if guard:
            files["vllm_toy/utils.py"] = GUARD_MODULE.encode()
        with tempfile.TemporaryDirectory() as folder:
            repo, _ = make_history(Path(folder), self.old, self.new, tag="v1.0.0")
            upstream = Clone(repo.path)
            analyzer, plugin = Analyzer(upstream), Plugin(Path(folder), "vllm_toy", files)
            before, after = upstream.resolve("v1.0.0"), upstream.newest()
            revisions = {"before": before, "after": after, "release": before if release else None}
            findings = analyzer.check(plugin, before, after)
            result = rewrite(plugin, findings, upstream=upstream, analyzer=analyzer, guard=guard, **revisions)
            answered = {each.finding.identity for each in (*result.edits, *result.left)}
            assert answered == {each.identity for each in findings}
            remaining = analyzer.check(plugin.with_files(result.files), before, after, release=revisions["release"])
            upstream.store.repo.close()
        return plugin, result, remaining


def _texts(files):
    return {path: data.decode("latin-1") for path, data in files.items()}
