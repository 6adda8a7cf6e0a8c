"""Sets an existing plugin up for the bot. It only ever adds: a table to `pyproject.toml`, a workflow, a pin."""

import tomllib
from dataclasses import asdict, replace
from pathlib import Path

import tomlkit

from main2main.bot.address import GITHUB, origin
from main2main.bot.checkout import open_checkout
from main2main.bot.forges import FORGES
from main2main.discovery import load_plugin
from main2main.errors import BadInput
from main2main.init import workflow
from main2main.init.formatter import detect_formatter
from main2main.init.versions import detect_guard, required_versions
from main2main.pin import DEFAULT, detect_pin, detect_release
from main2main.settings import Settings
from main2main.upstream.sources import is_path

_FOR_ONE_RUN = {"plugin", "format", "start", "to", "oldest", "dry_run"}


def init(settings: Settings) -> list[str]:
    """Returns what to tell the user."""
    root = settings.plugin.resolve()
    with open_checkout(root) as repo:
        top, remote = Path(repo.working_dir).resolve(), origin(repo)
    on_github = remote is not None and remote.url == GITHUB
    on_gitea = not on_github and any((top / folder).is_dir() for folder in (".gitea", ".forgejo"))
    plugin = load_plugin(root, settings.package, settings.exclude)
    required, guard = required_versions(root), detect_guard(plugin)
    formatter = detect_formatter(root) or detect_formatter(top)
    pin = detect_pin(root)
    if settings.start and pin and ":" in pin:  # A pin on a branch is only read, so `--from` needs a file.
        pin = None
    found = replace(
        settings,
        package=settings.package or plugin.package,
        pin=settings.pin or pin or DEFAULT,
        release=settings.release or detect_release(root) or (guard.release if guard else None) or required.oldest,
        guard=settings.guard or (guard.template if guard else None),
        format_with=settings.format_with or (formatter.command if formatter else None),
        forge="gitea" if on_gitea else settings.forge,
    )

    lines = _configure(root / "pyproject.toml", found)
    to_do = []
    if found.pin and ":" not in found.pin and not (root / found.pin).exists():
        if revision := settings.start or required.newest:
            lines.append(_create(root, found.pin, f"{revision}\n"))
        else:
            to_do.append(f"Write the vLLM commit or tag that the plugin works with into {found.pin}.")
    elif settings.start:
        lines.append(f"Kept the pin {found.pin} as it is, so --from {settings.start} was not used.")

    path, source = workflow.path(top, found.forge), workflow.install_source()
    text = workflow.render(found, root.relative_to(top), source, formatter.requirement if formatter else None)
    lines.append(_create(top, path, text))
    if workflow.lacks_source(top / path):
        to_do.append(f"Fill in MAIN2MAIN_SOURCE in {path}: it must be a URL of vllm-graft that CI can reach.")
    if remote and not on_github and found.forge == "github" and not found.forge_url:
        to_do.append(f"If {remote.url} is Gitea or Forgejo and not GitHub Enterprise, say `--forge gitea` in {path}.")
    to_do.append(f"Add the repository secret MAIN2MAIN_TOKEN: a token with {FORGES[found.forge].PERMISSIONS}.")
    return [*lines, "", "Next:", *(f"- {item}" for item in [*to_do, "Commit these files."])]


def _configure(path: Path, settings: Settings) -> list[str]:
    before = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    if "main2main" in tomllib.loads(before).get("tool", {}):
        return [f"Kept [tool.main2main] in {path.name} as it is."]

    # A clone on this machine is no upstream for CI.
    left_out = _FOR_ONE_RUN | ({"upstream"} if is_path(settings.upstream) else set())
    defaults = asdict(Settings())
    chosen = {key: value for key, value in asdict(settings).items() if key not in left_out and value != defaults[key]}
    table = tomlkit.dumps({"tool": {"main2main": {key.replace("_", "-"): value for key, value in chosen.items()}}})
    gap = "" if not before else "\n" if before.endswith("\n") else "\n\n"
    try:
        tomllib.loads(before + gap + table)
    except tomllib.TOMLDecodeError:
        raise BadInput(f"{path} writes `tool` as an inline table, which cannot be added to") from None
    with path.open("a", encoding="utf-8", newline="\r\n" if "\r\n" in before else "\n") as file:
        file.write(gap + table)
    return [f"Added to {path.name}:", *(f"    {line}" for line in table.splitlines())]


def _create(folder: Path, name: str, text: str) -> str:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    try:
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return f"Kept {name} as it is."
    return f"Wrote {name}."
