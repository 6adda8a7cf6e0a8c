"""A case is upstream's old and new files and the plugin's, in which `# !kind` marks each line that must be reported."""

import re
import textwrap

from tests.main2main.repos import PACKAGE, Repo, make_history, project

MODULE = "vllm/core.py"
USER = "vllm_toy/user.py"


def _files(given, default):
    return given if isinstance(given, dict) else {default: given}


def _marks(files):
    return sorted(
        (name, number, kind)
        for name, text in files.items()
        for number, line in enumerate(textwrap.dedent(text).lstrip("\n").split("\n"), 1)
        for kind in re.findall(r"!([a-z-]+)", line.partition("#")[2])
    )


def _as_marked(findings, files):
    found = sorted((each.site.file, each.site.line, each.kind.value) for each in findings)
    assert found == _marks(files), found
    return findings


def _plugin(folder, files, pin):
    """The analysis needs no commit of it."""
    repo = Repo.empty(folder / "plugin")
    repo.write({f"{PACKAGE}/__init__.py": "", "vllm_commit.txt": f"{pin}\n", **files})
    return repo


def check(folder, old, new, plugin, **settings):
    """Also holds that each finding names the one commit that matters, among quiet ones."""
    files = _files(plugin, USER)
    changes = {"vllm/quiet.py": "a = 1"}, _files(new, MODULE), {"vllm/quiet.py": "a = 2"}
    upstream, (pin, _, cause, _) = make_history(folder, _files(old, MODULE), *changes)
    opened = project(_plugin(folder, files, pin), upstream, **settings)
    findings = opened.analyzer.check(opened.plugin, opened.start, opened.target)
    assert {each.cause.id for each in findings} <= {cause}
    return _as_marked(findings, files)


def audit(folder, source, plugin, tag=None):
    files = _files(plugin, USER)
    upstream, (pin,) = make_history(folder, _files(source, MODULE), tag=tag)
    opened = project(_plugin(folder, files, pin), upstream)
    return _as_marked(opened.analyzer.audit(opened.plugin, opened.start), files)
