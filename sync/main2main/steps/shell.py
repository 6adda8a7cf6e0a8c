"""Runs a user's command: without the forge's token, and never for longer than we live."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass

from main2main.tokens import without_tokens

OUTPUT_LIMIT = 8 * 1024


@dataclass(frozen=True, slots=True)
class Ran:
    status: int
    output: str
    """The end of stdout and stderr."""

    def __str__(self) -> str:
        return f"exit {self.status}" + "".join(f": {line}" for line in self.output.strip().splitlines()[-1:])


def run(command: str, folder: os.PathLike[str], variables: Mapping[str, str], given: str = "") -> Ran:
    # Our end of the pipe closes however we die. An orphaned fixer would go on editing under the next run.
    with (
        subprocess.Popen("read -r _; kill -9 0", shell=True, stdin=subprocess.PIPE, process_group=0, env={}) as guard,
        tempfile.TemporaryFile() as output,
    ):
        done = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env={**without_tokens(), **variables},
            input=given.encode(),
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=guard.pid,
        )
        output.seek(max(output.seek(0, os.SEEK_END) - OUTPUT_LIMIT, 0))
        return Ran(done.returncode, output.read().decode(errors="replace"))
