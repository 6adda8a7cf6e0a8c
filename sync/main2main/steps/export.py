"""Upstream's package as files, so that a user's command can import it."""

import shutil
from pathlib import Path

from packaging.version import Version

from main2main.upstream import PACKAGE, Revision, Upstream

# An index of our own is all that git writes besides the files. These would make it write to the clone, or skip some.
_OPTIONS = ["core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false", "core.autocrlf=false"]


def export(upstream: Upstream, revision: Revision, folder: Path) -> None:
    """Makes `folder` one for `PYTHONPATH`. Of an earlier export there, only the files that differ are replaced."""
    package = folder / PACKAGE
    package.mkdir(parents=True, exist_ok=True)
    tree = f"{upstream.store.obtain(revision.sha)}:{PACKAGE}"
    command = ["git", *(word for option in _OPTIONS for word in ("-c", option)), "read-tree", "--reset", "-u", tree]
    upstream.store.repo.git.execute(
        command, env={"GIT_WORK_TREE": str(package), "GIT_INDEX_FILE": str(folder / "index")}
    )

    # A build writes these two. Without them vLLM calls itself "dev", on which plugins' version guards raise.
    version = upstream.version(revision)
    parsed = Version(version)
    parts = (*parsed.release, *([f"dev{parsed.dev}"] if parsed.is_devrelease else []))
    (package / "_version.py").write_text(
        f"__version__ = version = {version!r}\n__version_tuple__ = version_tuple = {parts!r}\n"
    )
    for stale in folder.glob("*.dist-info"):
        shutil.rmtree(stale)
    metadata = folder / f"{PACKAGE}-{parsed}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: {version}\n")
