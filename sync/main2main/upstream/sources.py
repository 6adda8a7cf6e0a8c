"""Opens what `--upstream` names. Each source is imported only when it is used: start-up time is part of every run."""

import os
import re
from pathlib import Path

from main2main.upstream import Upstream

_URL = re.compile(r"[a-z][a-z+]*://|[\w.-]+@[\w.-]+:")


def open_upstream(upstream: str) -> Upstream:
    if is_path(upstream):
        from main2main.upstream.clone import Clone

        return Clone(Path(upstream).expanduser())
    if _URL.match(upstream):
        from main2main.upstream.mirror import mirror

        return mirror(upstream)
    from main2main.upstream.pypi import PyPI

    return PyPI()


def is_path(upstream: str) -> bool:
    return upstream.lower() != "pypi" and not _URL.match(upstream)


def index_url() -> str:
    return os.environ.get("PIP_INDEX_URL") or "https://pypi.org/simple/"


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "", text)
