"""The one error that is the user's to fix."""


class BadInput(Exception):
    """The command cannot start from what it was given. It exits 2 and prints this message, which is one line."""
