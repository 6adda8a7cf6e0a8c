"""Opens what `--upstream` names. Each source is imported only when it is used: start-up time counts."""

import re
from pathlib import Path

from main2main.upstream import Upstream

_URL = re.compile(r"[a-z][a-z+]*://|[\w.-]+@[\w.-]+:")


def is_path(upstream: str) -> bool:
    return upstream.lower() != "pypi" and not _URL.match(upstream)


def open_upstream(upstream: str) -> Upstream:
    from main2main.upstream.clone import Clone

    return Clone(Path(upstream).expanduser())
