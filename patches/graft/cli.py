"""The `graft` command."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from importlib.metadata import distributions, entry_points

import click
from click.shell_completion import get_completion_class

from graft.errors import explain
from graft.patch import State, Status
from graft.registry import Registry
from graft.report import as_json, print_status
from graft.targets import Target

GROUP = "graft.registries"


def _installed(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [point.name for point in entry_points(group=GROUP) if point.name.startswith(typed)]


_registries = click.argument("registries", nargs=-1, metavar="[REGISTRY]...", shell_complete=_installed)
_format = click.option(
    "--format", "style", type=click.Choice(["table", "json"]), default="table", show_default=True, help="How to print."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="vllm-graft", prog_name="graft")
def main() -> None:
    """Show and check the patches that plugins make to vLLM.

    \b
    Examples:
      graft status                       what is patched, why, and until when
      graft doctor                       does each patch fit the installed vLLM?
      graft doctor my_plugin:patches     the same, for one registry
      graft status --format json | jq -r '.patches[].target'

    \b
    Environment:
      GRAFT_DISABLE        comma-separated globs of targets to leave unpatched
      GRAFT_VLLM_VERSION   the release that a source build of vLLM counts as
    """


@main.command()
@_registries
@_format
def status(registries: Sequence[str], style: str) -> None:
    """List the patches, without applying any.

    A REGISTRY is an entry point's name in the group graft.registries, or module:name. The default is all installed.

    \b
    Examples:
      graft status
      GRAFT_VLLM_VERSION=0.33.0 graft status     what would that release skip?
    """
    _report(registries, style, Registry.status)


@main.command()
@_registries
@_format
def doctor(registries: Sequence[str], style: str) -> None:
    """Apply every patch to the installed vLLM; exit 1 if one fails.

    A REGISTRY is an entry point's name in the group graft.registries, or module:name. The default is all installed.

    \b
    Examples:
      graft doctor
      graft doctor --format json | jq '.patches[] | select(.state == "failed")'
    """
    if any(record.state is State.FAILED for record in _report(registries, style, Registry.diagnose)):
        sys.exit(1)


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands in SHELL.

    \b
    Examples:
      eval "$(graft completion bash)"
      graft completion fish > ~/.config/fish/completions/graft.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(main, {}, "graft", "_GRAFT_COMPLETE").source())


def _report(names: Sequence[str], style: str, examine: Callable[[Registry], list[Status]]) -> list[Status]:
    with redirect_stdout(sys.stderr):  # vLLM logs to stdout, which is for the report alone
        records = list(_examine(names, examine))
    if style == "json":
        click.echo(as_json(records))
    elif records:
        print_status(records)
    else:
        click.echo(f"No patches found. A plugin lists its registry in the entry point group {GROUP}.", err=True)
    return records


def _examine(names: Sequence[str], examine: Callable[[Registry], list[Status]]) -> Iterator[Status]:
    installed = {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=GROUP)}
    if unknown := [name for name in names if name not in installed and ":" not in name]:
        choices = ", ".join(sorted(installed)) or "none"
        raise click.UsageError(f"no registry is named {unknown[0]!r} (installed: {choices}); or give module:name")
    if any(":" in name for name in names):
        sys.path.append("")  # a plugin that is not installed yet is found from its own folder
    for name in dict.fromkeys(names or sorted(installed)):
        address = installed.get(name, name)
        try:
            registry = Target.parse(address).load()
            if not isinstance(registry, Registry):
                raise TypeError(f"it is a {type(registry).__name__}, not a Registry")
        except Exception as error:
            # One broken plugin must neither hide the others nor pass for healthy.
            reason = f"the registry cannot be loaded: {explain(error)}"
            yield Status(name, address, "load", State.FAILED, reason, "", {}, None, address)
        else:
            if not any(distributions(name=registry.upstream)):
                click.echo(f"{registry.upstream}, which {registry.name} patches, is not installed.", err=True)
            yield from examine(registry)
