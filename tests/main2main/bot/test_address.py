import git
import pytest

from main2main.bot.address import Address, locate, origin
from main2main.bot.forges import FORGES
from main2main.errors import BadInput
from main2main.settings import Settings


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/acme/toy", Address("https://github.com", "acme/toy")),
        ("https://user:secret@github.com/acme/toy.git/", Address("https://github.com", "acme/toy")),
        ("git@github.com:acme/toy.js.git", Address("https://github.com", "acme/toy.js")),
        ("ssh://git@git.example.org:2222/acme/toy.git", Address("https://git.example.org", "acme/toy")),
        ("http://example.org:3000/git/acme/toy.git", Address("http://example.org:3000/git", "acme/toy")),
        ("/srv/acme/toy.git", None),
        ("srv/acme/toy.git", None),
        ("file:///acme/toy.git", None),
    ],
)
def test_origin(tmp_path, url, expected):
    repo = git.Repo.init(tmp_path)
    repo.git.config("remote.origin.url", url)
    assert origin(repo) == expected


@pytest.mark.parametrize(
    ("settings", "host", "message"),
    [
        (Settings(), "https://git.example.org", "--forge-url"),
        (Settings(forge="gitea"), "https://github.com", "--forge-url"),
        (Settings(forge="gitea", repo="acme/toy"), None, "--forge-url"),
        (Settings(forge_url="https://secret@git.example.org"), "https://github.com", "no user or token"),
        (Settings(forge_url="git.example.org"), "https://github.com", "such as https://"),
        (Settings(), None, "--repo"),
        (Settings(fork="robot"), "https://github.com", "OWNER/NAME"),
        (Settings(repo="acme/.."), "https://github.com", "OWNER/NAME"),
    ],
)
def test_the_token_goes_to_no_guessed_address(settings, host, message):
    with pytest.raises(BadInput, match=message):
        locate(settings, host and Address(host, "acme/toy"))


@pytest.mark.parametrize(
    ("forge", "url", "api"),
    [
        ("github", "https://github.com", "https://api.github.com"),
        ("github", "https://api.github.com", "https://api.github.com"),
        ("github", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("github", "https://git.example.org", "https://git.example.org/api/v3"),
        ("github", "https://git.example.org/api/v3", "https://git.example.org/api/v3"),
        ("gitea", "https://example.org/git", "https://example.org/git/api/v1"),
        ("gitea", "https://example.org/api/v1", "https://example.org/api/v1"),
    ],
)
def test_api_url(forge, url, api):
    assert FORGES[forge].api_url(url) == api
