"""The forge's token. It travels in request headers, and nowhere else."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from main2main.errors import BadInput

VARIABLES = ("MAIN2MAIN_TOKEN", "GITHUB_TOKEN")


@dataclass(frozen=True, slots=True)
class Token:
    secret: str = field(repr=False)
    variable: str
    permissions: str
    """What it must be allowed, in the forge's own words."""

    @property
    def git_header(self) -> str:
        return "Authorization: Basic " + base64.b64encode(f"x-access-token:{self.secret}".encode()).decode()

    def hidden_in(self, answer: str) -> str:
        """A forge's words on one line. Some quote the token that they refuse."""
        return " ".join(answer.replace(self.secret, "***").split())

    def refused(self, action: str, answer: str) -> BadInput:
        return BadInput(f"the token in {self.variable} cannot {action} ({answer}); it needs {self.permissions}")


@contextmanager
def take_token(permissions: str) -> Iterator[Token]:
    """Moves the token out of the environment for a while, so that no command started meanwhile inherits it."""
    variable = next((name for name in VARIABLES if os.environ.get(name, "").strip()), None)
    if variable is None:
        raise BadInput(f"no token: set {' or '.join(VARIABLES)} to one with {permissions}")
    secret = os.environ[variable].strip()
    if not re.fullmatch(r"[!-~]+", secret):  # requests would quote such a header in its error
        raise BadInput(f"{variable} holds more than a token; set it to one with {permissions}")

    # Workflows often hand one token out under several names, or inside a URL.
    copy = re.compile(rf"(?<!\w){re.escape(secret)}(?!\w)")
    taken = {
        name: os.environ.pop(name) for name, value in os.environ.items() if name in VARIABLES or copy.search(value)
    }
    try:
        yield Token(secret, variable, permissions)
    finally:
        os.environ.update(taken)
