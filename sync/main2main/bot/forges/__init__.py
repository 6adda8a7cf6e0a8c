"""The services that host pull requests."""

from main2main.bot.forges.forge import Forge
from main2main.bot.forges.gitea import Gitea
from main2main.bot.forges.github import GitHub

FORGES: dict[str, type[Forge]] = {"github": GitHub, "gitea": Gitea}
