"""The rewrites' view of the plugin's files, with no step to follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from main2main.project import Project
from main2main.rewrites.job import Job
from main2main.rewrites.text.source import Source
from main2main.upstream import Revision


@dataclass(frozen=True)
class Reader(Job):
    parsed: dict[tuple[str, bytes], Source] = field(default_factory=dict)
    """Shared with the readers of the edited plugin, since pruning goes over the files many times."""

    @classmethod
    def of(cls, project: Project, revision: Revision) -> Reader:
        return cls(project.plugin, (), project.upstream, project.analyzer, revision, revision, None, None)

    def source(self, path: str) -> Source:
        key = path, self.plugin.files[path]
        if key not in self.parsed:
            self.parsed[key] = Source(*key)
        return self.parsed[key]

    def with_files(self, files: Mapping[str, bytes]) -> Reader:
        return replace(self, plugin=self.plugin.with_files(files))
