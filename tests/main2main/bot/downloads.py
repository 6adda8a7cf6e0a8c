"""The programs and descriptions that the bot is tested against, fetched once into the virtual environment."""

import asyncio
import base64
import hashlib
import io
import sys
import tarfile
from pathlib import Path

import rattler
import requests
from filelock import FileLock

FOLDER = Path(sys.prefix, "downloads")
PROGRAMS = {"gitea": "gitea 1.25.*", "actionlint": "actionlint 1.*"}
OPENAPI = "https://registry.npmjs.org/@octokit/openapi/-/openapi-24.0.0.tgz"
OPENAPI_SHA512 = "KIpEIm6oND1tyTT3m/xyJZVJuduifs9BKLevaIjm+MBheg4ossTzLrx2leNgJoXccoIx5SjGGH/Esu/yecjirg=="


def program(name):
    """The path of conda-forge's build of a program."""
    prefix = FOLDER / name
    with FileLock(FOLDER / f"{name}.lock"):
        if not (prefix / "installed").exists():
            asyncio.run(_install(name, prefix))
            (prefix / "installed").touch()
    return prefix / "bin" / name


async def _install(name, prefix):
    records = await rattler.solve(["conda-forge"], [PROGRAMS[name]], virtual_packages=rattler.VirtualPackage.detect())
    # Both are Go programs that need only the git and the C library that this machine has already.
    wanted = [record for record in records if record.name.normalized == name]
    await rattler.install(wanted, prefix, cache_dir=FOLDER / "cache", show_progress=False)


def github_openapi():
    """GitHub's own description of its REST API."""
    path = FOLDER / "api.github.com.json"
    with FileLock(FOLDER / "openapi.lock"):
        if not path.exists():
            archive = requests.get(OPENAPI, timeout=300).content
            assert base64.b64encode(hashlib.sha512(archive).digest()).decode() == OPENAPI_SHA512
            with tarfile.open(fileobj=io.BytesIO(archive), mode="r|gz") as members:
                member = next(member for member in members if member.name == f"package/generated/{path.name}")
                path.write_bytes(members.extractfile(member).read())
    return path.read_bytes()
