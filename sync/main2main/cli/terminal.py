"""What all commands share: settings from the flags, a progress bar, and one line and exit 2 for bad input."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click
from click.core import ParameterSource

from main2main import progress
from main2main.errors import BadInput
from main2main.report import inert
from main2main.settings import Settings


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    clean: bool = True


class Refused(click.ClickException):
    exit_code = 2


class Program(click.Group):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """A crash gets an exit code of its own. Python's is 1, which here means that a break is open."""
        try:
            return super().__call__(*arguments, **keywords)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(70)


def with_settings(command: Callable[[Settings], Result]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**flags: Any) -> None:
        from git import CommandError

        from main2main import configuration

        context = click.get_current_context()
        given = {
            name: flags[name] for name in flags if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        }
        try:
            with _progress_bar():
                result = command(configuration.load(given))
        except (BadInput, OSError, CommandError) as error:
            raise Refused(inert.printable(" ".join(str(error).split()))) from error
        except KeyboardInterrupt:
            context.exit(130)
        click.echo(result.text, nl=bool(result.text), color=False if os.environ.get("NO_COLOR") else None)
        context.exit(0 if result.clean else 1)

    return run


@contextmanager
def _progress_bar() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=escape(stage), completed=done, total=total or 1)

        with progress.listening(show):
            yield
