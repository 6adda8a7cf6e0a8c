"""The forge's token. It travels in request headers, and nowhere else."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from main2main.errors import BadInput
from main2main.tokens import VARIABLES, without_tokens


@dataclass(frozen=True, slots=True)
class Token:
    secret: str = field(repr=False)
    variable: str
    permissions: str
    """What it must be allowed, in the forge's own words."""

    @property
    def basic(self) -> str:
        """As git sends it."""
        return base64.b64encode(f"x-access-token:{self.secret}".encode()).decode()

    def hidden_in(self, text: str) -> str:
        return text.replace(self.secret, "***").replace(self.basic, "***")

    def quoted(self, answer: str) -> str:
        """A forge's words on one line. Some repeat the token that they refuse."""
        return " ".join(self.hidden_in(answer).split())

    def refused(self, action: str, answer: str) -> BadInput:
        return BadInput(f"the token in {self.variable} cannot {action} ({answer}); it needs {self.permissions}")


@contextmanager
def take_token(permissions: str) -> Iterator[Token]:
    """Moves the token out of the environment for a while, so that no git hook or filter inherits it either."""
    variable = next((name for name in VARIABLES if os.environ.get(name, "").strip()), None)
    if variable is None:
        raise BadInput(f"no token: set {' or '.join(VARIABLES)} to one with {permissions}")
    secret = os.environ[variable].strip()
    if not re.fullmatch(r"[!-~]+", secret):  # requests would quote such a header in its error
        raise BadInput(f"{variable} holds more than a token; set it to one with {permissions}")

    taken = {name: os.environ.pop(name) for name in os.environ.keys() - without_tokens().keys()}
    try:
        yield Token(secret, variable, permissions)
    finally:
        os.environ.update(taken)
