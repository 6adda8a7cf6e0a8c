"""Where the pull request goes: what the settings say, and the rest from the checkout's `origin`."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

import git

from main2main.errors import BadInput
from main2main.settings import Settings

GITHUB = "https://github.com"

_WEB = re.compile(r"(https?://)(?:[^/]*@)?(.+)/([^/]+/[^/]+?)(?:\.git)?/?")
_SSH = re.compile(r"(?:ssh://)?(?:[^/]*@)?([\w.-]+)(?::\d+/|:/?|/)([^/]+/[^/]+?)(?:\.git)?/?")
_REPOSITORY = re.compile(r"[\w-][\w.-]*/(?!\.+$)[\w.-]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    repo: str


def origin(checkout: git.Repo) -> Address | None:
    """None if there is no such remote, or it is a folder."""
    url = checkout.git.config("remote.origin.url", with_exceptions=False)
    if web := _WEB.fullmatch(url):
        return Address(web[1] + web[2], web[3])
    if ":" in url and (ssh := _SSH.fullmatch(url)):
        return Address(f"https://{ssh[1]}", ssh[2])
    return None


def locate(settings: Settings, remote: Address | None) -> Address:
    repo = settings.repo or (remote and remote.repo)
    if not repo:
        raise BadInput("the remote `origin` names no repository on a forge; give --repo OWNER/NAME")
    for name in (repo, settings.fork):
        if name and not _REPOSITORY.fullmatch(name):
            raise BadInput(f"a repository is written OWNER/NAME, not {name!r}")

    url = (settings.forge_url or _implied_url(settings.forge, remote)).rstrip("/")
    if "@" in url or not re.match(r"https?://[^/]", url):
        raise BadInput("--forge-url takes an address such as https://git.example.org, with no user or token in it")
    return Address(url, repo)


def _implied_url(forge: str, remote: Address | None) -> str:
    """Guesses nothing: a token sent to the wrong host is given away."""
    if remote is None:
        if forge == "github":
            return GITHUB
        raise BadInput("the remote `origin` names no forge; give --forge-url")
    if (forge == "github") == (remote.url == GITHUB):
        return remote.url
    raise BadInput(f"`origin` is on {urlsplit(remote.url).hostname}; say what that is with --forge and --forge-url")
