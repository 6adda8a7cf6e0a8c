"""The flags. None has a default here: what is not given comes from the configuration, or else from `Settings`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from main2main.settings import FORGES, FORMATS


def _together[Command: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def to[Command: Callable[..., Any]](default: str) -> Callable[[Command], Command]:
    return click.option("--to", metavar="REV", help=f"The upstream revision to work with.  [default: {default}]")


project = _together(
    click.option(
        "--plugin",
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="The plugin's root.  [default: .]",
    ),
    click.option("--package", metavar="NAME", help="The plugin's package, or its folder.  [default: detected]"),
    click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these files or folders alone. Repeatable."),
    click.option(
        "--upstream",
        metavar="SOURCE",
        type=click.Path(),
        help="A clone of vLLM, a git URL, or `pypi`.  [default: vLLM on GitHub]",
    ),
    click.option(
        "--pin",
        metavar="PATH",
        type=click.Path(),
        help="The file that holds the pinned revision; BRANCH:PATH is only read.  [default: detected]",
    ),
    click.option(
        "--release",
        metavar="REV",
        help="A release that must keep working too, a file that names one, or `none`.  [default: detected]",
    ),
)
format = click.option("--format", type=click.Choice(FORMATS), help="How to print the result.  [default: text]")
start = click.option(
    "--from", "start", metavar="REV", help="The revision that the plugin works with.  [default: the pin]"
)
oldest = click.option("--oldest", metavar="REV", help="The oldest revision that must keep working.")
keep_going = click.option(
    "--keep-going/--no-keep-going", help="Go past breaks that need a person, and record them in shims.toml."
)
dry_run = click.option("--dry-run/--no-dry-run", help="Print the diff and change nothing.")
guard = click.option(
    "--guard",
    metavar="EXPR",
    help="The plugin's own version test, such as 'vllm_version_is(\"{release}\")'.  [default: a feature probe]",
)
format_with = click.option("--format-with", metavar="CMD", help="Run this on the changed files.")
pin_also = click.option(
    "--pin-also", metavar="GLOB", multiple=True, help="Move the pin in these files too. Repeatable."
)
steps = _together(
    click.option("--verify", metavar="CMD", help="Run this at each step, with that step's vLLM importable."),
    click.option("--fixer", metavar="CMD", help="Hand the open findings to this program, as JSON."),
    format_with,
    guard,
    pin_also,
    click.option("--commit-subject", metavar="TEMPLATE", help="Takes {from}, {to} and {to_sha}."),
)
forge = _together(
    click.option("--forge", type=click.Choice(FORGES), help="[default: github]"),
    click.option("--forge-url", metavar="URL", help="The address of a Gitea or GitHub Enterprise server."),
    click.option("--repo", metavar="OWNER/NAME", help="Where the pull request opens.  [default: detected]"),
    click.option("--fork", metavar="OWNER/NAME", help="Push the branch here instead."),
    click.option("--branch", metavar="NAME", help="The bot's branch.  [default: main2main]"),
    click.option("--base", metavar="NAME", help="The branch to merge into.  [default: detected]"),
    click.option("--title", metavar="TEMPLATE", help="The pull request's title. Takes {from}, {to} and {to_sha}."),
)
