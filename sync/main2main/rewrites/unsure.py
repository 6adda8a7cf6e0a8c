"""How a rewrite declines."""


class Unsure(Exception):
    """The edit might be wrong, so a person decides. The message says why."""
