"""The `main2main` command. Each command imports what it needs when it runs: start-up time is part of every run."""

from typing import TYPE_CHECKING

import click

from main2main.cli import options
from main2main.cli.terminal import Program, Result, with_settings
from main2main.errors import BadInput
from main2main.report import Basis, Survey, in_format

if TYPE_CHECKING:
    from pathlib import Path

    from main2main.project import Project
    from main2main.settings import Settings


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


@click.group(
    cls=Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog=_examples(
        "main2main check                        # what does vLLM's main break?",
        "main2main sync --verify 'pytest -x'    # rewrite, test and commit",
        'eval "$(_MAIN2MAIN_COMPLETE=bash_source main2main)"    # completion',
    ),
)
@click.version_option(package_name="vllm-graft", prog_name="main2main")
def main() -> None:
    """Keep a vLLM plugin in step with upstream.

    Every flag can also stand in [tool.main2main] of the plugin's pyproject.toml. Exit 0: no break is open. 1: one is,
    or verification failed. 2: bad input.
    """


@main.command(
    epilog=_examples(
        "main2main check --upstream ../vllm",
        "main2main check --upstream pypi --from 0.18.0 --to 0.19.0",
        "main2main check --format sarif > main2main.sarif",
    )
)
@options.start
@options.to("the newest")
@options.project
@options.format
@with_settings
def check(settings: Settings) -> Result:
    """Show what a range of upstream commits breaks. Changes nothing."""
    from main2main.shims.ledger import still_open

    project = _open(settings)
    project.upstream.walk(project.start, project.target)  # Refuses a bad range, even one in which nothing breaks.
    found = project.analyzer.check(project.plugin, project.start, project.target, release=project.release)
    known = {finding.identity for finding in found}
    earlier = [finding for finding in still_open(project) if finding.identity not in known]
    survey = Survey((*found, *earlier), project.start, project.target)
    return Result(in_format(settings.format).survey(survey, _basis(project, pinned=not settings.start)), survey.clean)


@main.command(epilog=_examples("main2main audit", "main2main audit --upstream pypi --to 0.19.0"))
@options.to("the pin")
@options.project
@options.format
@with_settings
def audit(settings: Settings) -> Result:
    """Show what is broken, stale or dead at one revision."""
    from main2main.shims.removable import notes

    project = _open(settings)
    if not (settings.to or settings.start or project.pin):
        raise BadInput(f"no pin in {project.plugin.root}: pass --to REV, or --pin")
    revision = project.target if settings.to else project.start
    found = project.analyzer.audit(project.plugin, revision, release=project.release)
    survey = Survey((*found, *notes(project, revision)), None, revision)
    basis = _basis(project, pinned=not (settings.to or settings.start))
    return Result(in_format(settings.format).survey(survey, basis), survey.clean)


@main.command(
    epilog=_examples(
        "main2main sync --dry-run",
        "main2main sync --verify 'pytest -x tests/unit' --format-with 'ruff format'",
        "main2main sync --release v0.18.0 --keep-going",
    )
)
@options.start
@options.to("the newest")
@options.keep_going
@options.dry_run
@options.steps
@options.project
@options.format
@with_settings
def sync(settings: Settings) -> Result:
    """Walk from the pin: rewrite, verify and commit, step by step."""
    from main2main.steps import walk

    project = _open(settings)
    outcome = walk.sync(project)
    return Result(
        in_format(settings.format).outcome(outcome, _basis(project, pinned=not settings.start)), outcome.clean
    )


@main.group(epilog=_examples("main2main shims list", "main2main shims prune --oldest v0.19.0"))
def shims() -> None:
    """List and prune the code that bridges two revisions."""


@shims.command("list", epilog=_examples("main2main shims list --format json"))
@options.project
@options.format
@with_settings
def list_shims(settings: Settings) -> Result:
    """Show the ledger, shims.toml."""
    from main2main.shims import ledger

    project = _open(settings)
    return Result(in_format(settings.format).ledger(ledger.load(project), _basis(project)))


@shims.command("prune", epilog=_examples("main2main shims prune --oldest v0.19.0 --dry-run"))
@options.oldest
@options.dry_run
@options.format_with
@options.guard
@options.project
@options.format
@with_settings
def prune_shims(settings: Settings) -> Result:
    """Remove the shims that nothing from --oldest on needs."""
    from main2main.shims.prune import prune

    if not settings.oldest:
        raise BadInput("say which revision must keep working: --oldest REV")
    project = _open(settings)
    pruned = prune(project, project.upstream.resolve(settings.oldest))
    return Result(in_format(settings.format).pruned(pruned, _basis(project)))


@main.command(
    epilog=_examples(
        "main2main bot --repo my-org/vllm-mine --verify 'pytest -x'",
        "main2main bot --forge gitea --forge-url https://git.example.org --repo my-org/vllm-mine",
    )
)
@options.to("the newest")
@options.dry_run
@options.forge
@options.steps
@options.project
@options.format
@with_settings
def bot(settings: Settings) -> Result:
    """Sync on a branch, then open or update one pull request.

    The token comes from MAIN2MAIN_TOKEN, else GITHUB_TOKEN. Exits 0 once the pull request is current, even as a draft.
    """
    from main2main.bot.run import run
    from main2main.discovery import load_plugin
    from main2main.pin import detect_pin
    from main2main.report import json

    result = run(settings)
    if settings.format == "text":
        return Result(result.message)
    click.echo(result.message, err=True)
    root, outcome = settings.plugin.resolve(), result.outcome
    package = load_plugin(root, settings.package, settings.exclude).package
    basis = Basis(package, settings.pin or detect_pin(root), outcome.release if outcome else None, _folder(root))
    if settings.format == "json":
        return Result(json.bot(result, basis))
    return Result(in_format(settings.format).outcome(outcome, basis) if outcome else "")


@main.command(epilog=_examples("main2main init", "main2main init --forge gitea --verify 'pytest -x'"))
@options.start
@options.forge
@options.steps
@options.project
@with_settings
def init(settings: Settings) -> Result:
    """Write configuration and a workflow. Overwrites nothing."""
    from main2main.init import init

    return Result("\n".join(init(settings)))


def _open(settings: Settings) -> Project:
    from main2main.project import open_project

    return open_project(settings)


def _basis(project: Project, *, pinned: bool = True) -> Basis:
    pin = str(project.pin) if project.pin and pinned else None
    return Basis(project.plugin.package, pin, project.release, _folder(project.plugin.root))


def _folder(root: Path) -> str:
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    return "".join(f"{part}/" for part in root.relative_to(top).parts)
