"""A real Gitea on loopback, and what a person does on it."""

import os
import pwd
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.main2main.bot.downloads import program

PASSWORD = "only-for-this-test"
CONFIGURATION = """
RUN_MODE = prod
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[git.config]
core.hooksPath = {folder}/hooks
[log]
LEVEL = warn
"""


@dataclass
class Gitea:
    url: str

    def api(self, method, path, user="maintainer", **fields):
        response = requests.request(method, f"{self.url}/api/v1{path}", auth=(user, PASSWORD), json=fields, timeout=60)
        response.raise_for_status()
        return response.json() if response.content else None

    def token(self, user, *scopes):
        return self.api("POST", f"/users/{user}/tokens", user, name=str(time.time_ns()), scopes=scopes)["sha1"]

    def add_user(self, name):
        account = {"username": name, "email": f"{name}@example.org", "password": PASSWORD}
        self.api("POST", "/admin/users", must_change_password=False, **account)

    def push_url(self, repo):
        return f"{self.url.replace('//', f'//maintainer:{PASSWORD}@')}/{repo}.git"


def eventually(condition, seconds=60):
    """Gitea starts, and does much of its work, in the background."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except requests.RequestException:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline
        time.sleep(0.1)


def _write_hooks(folder, gitea):
    """Gitea's own go through shell loops, and start it once more for each ref, only to protect `refs/pull`."""
    folder.mkdir()
    for name in ("pre-receive", "post-receive"):
        (folder / name).write_text(f"#!/bin/sh\nGOGC=off GOMAXPROCS=1 exec {shlex.join(map(str, gitea))} hook {name}\n")
        (folder / name).chmod(0o755)


@contextmanager
def serve():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Gitea(f"http://127.0.0.1:{port}")

    # Gitea must not run as root, and another user may be unable to enter our folders: it gets one of its own.
    user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        configuration = Path(folder, "app.ini")
        configuration.write_text(CONFIGURATION.format(port=port, url=server.url, user=user.pw_name, folder=folder))
        gitea = [shutil.copy(program("gitea"), folder), "--work-path", folder, "--config", configuration]
        _write_hooks(Path(folder, "hooks"), gitea)
        options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "HOME": folder, "USER": user.pw_name}}
        if not os.geteuid():
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (folder, configuration):
                os.chown(path, user.pw_uid, user.pw_gid)

        account = ["--username", "maintainer", "--password", PASSWORD, "--email", "maintainer@example.org", "--admin"]
        for command in (["migrate"], ["admin", "user", "create", "--must-change-password=false", *account]):
            subprocess.run([*gitea, *command], check=True, **options)
        with subprocess.Popen([*gitea, "web"], **options) as process:
            try:
                eventually(lambda: server.api("GET", "/version"))
                server.add_user("main2main")
                yield server
            finally:
                process.kill()
