"""What goes wrong: `PatchError` for the user, `Refusal` on the way to it."""


class PatchError(Exception):
    """A patch should apply and cannot."""

    def __init__(self, target: str, cause: str, declared: str) -> None:
        super().__init__(target, cause, declared)
        self.target, self.cause, self.declared = target, cause, declared

    def __str__(self) -> str:
        return f"cannot patch {self.target}: {self.cause}\n  declared at {self.declared}"


class Refusal(Exception):
    """The cause of a `PatchError`, from code that does not know which patch it serves."""


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"
