"""A plugin, its pin and its upstream, opened together. Every command starts here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from main2main import progress
from main2main.discovery import load_plugin
from main2main.errors import BadInput
from main2main.pin import DEFAULT, Pin, find_pin, find_release
from main2main.plugin import Plugin
from main2main.settings import Settings
from main2main.upstream import Revision, Upstream
from main2main.upstream.sources import open_upstream

if TYPE_CHECKING:
    from main2main.analyzer import Analyzer


@dataclass(frozen=True)
class Project:
    settings: Settings
    plugin: Plugin
    upstream: Upstream
    pin: Pin | None
    release: Revision | None
    analyzer: Analyzer

    @cached_property
    def start(self) -> Revision:
        if self.settings.start:
            return self.upstream.resolve(self.settings.start)
        if self.pin is None:
            raise BadInput(f"no pin in {self.plugin.root}: write a revision into {DEFAULT}, or pass --pin or --from")
        return self.pin.revision

    @cached_property
    def target(self) -> Revision:
        return self.upstream.resolve(self.settings.to) if self.settings.to else self.upstream.newest()

    def reload(self) -> Project:
        """With the plugin's files and the pin as they now are on disk."""
        root = self.plugin.root
        plugin = load_plugin(root, self.plugin.package_dir, self.settings.exclude)
        return replace(self, plugin=plugin, pin=find_pin(root, self.settings.pin, self.upstream))


def open_project(settings: Settings) -> Project:
    from main2main.analyzer import Analyzer

    root = settings.plugin.resolve()
    if not root.is_dir():
        raise BadInput(f"the plugin {settings.plugin} is not a folder")
    plugin = load_plugin(root, settings.package, settings.exclude)
    upstream = open_upstream(settings.upstream)
    pin, release = find_pin(root, settings.pin, upstream), find_release(root, settings.release, upstream)
    return Project(settings, plugin, upstream, pin, release, Analyzer(upstream, progress=progress.report))
