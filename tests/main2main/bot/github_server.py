"""A stand-in for GitHub on loopback. It holds each request, and each reply of its own, to GitHub's OpenAPI description.

It is addressed as GitHub Enterprise is, and serves real git repositories through `git http-backend`.
"""

import base64
import copy
import email
import functools
import json
import os
import re
import subprocess
import threading
import traceback
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jsonschema

from tests.main2main.bot.downloads import github_openapi

TOKEN = "stand-in-token-0123456789"
PAGE = 2
_PATH = re.compile(r"/api/v3/repos/([^/]+/[^/]+)(/pulls)?(?:/(\d+))?")
_MUTATION = re.compile(r"mutation\(\$id: ID!\) { (\w+)\(input: {pullRequestId: \$id}\) { clientMutationId } }")
_DRAFT_AFTER = {"convertPullRequestToDraft": True, "markPullRequestReadyForReview": False}


@functools.cache
def _description():
    def with_null(node):
        """OpenAPI 3.0 has a keyword of its own for what JSON Schema calls a type."""
        if node.get("nullable") is True:
            return {"anyOf": [{"type": "null"}, node]}
        return node

    return json.loads(github_openapi(), object_hook=with_null)


def _follow(node):
    while "$ref" in node:
        node = functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], _description())
    return node


def _validate(value, schema):
    jsonschema.Draft4Validator({"allOf": [schema], "components": _description()["components"]}).validate(value)


def _example(name, **missing):
    """GitHub's examples lag behind its schemas, and have to be completed."""
    return copy.deepcopy(_description()["components"]["examples"][name]["value"]) | missing


def check_request(operation, query, body):
    parameters = {each["name"]: each["schema"] for each in map(_follow, operation["parameters"])}
    for name, value in query.items():
        _validate(int(value) if parameters[name]["type"] == "integer" else value, parameters[name])
    if body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        _validate(body, schema | {"additionalProperties": False})
        assert len(body.get("body", "")) <= 65_536


def operation(method, path):
    _, pulls, number = _PATH.fullmatch(path).groups()
    template = "/repos/{owner}/{repo}" + (pulls or "") + ("/{pull_number}" if number else "")
    return _description()["paths"][template][method.lower()]


@dataclass(frozen=True)
class Fault:
    """A reply that any endpoint may give, and that the description therefore leaves out."""

    method: str
    status: int
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    after_the_work: bool = False
    body: object = None
    """In place of the message."""


@dataclass
class GitHub:
    folder: Path
    url: str = ""
    pulls: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    violations: list = field(default_factory=list)

    def create(self, name):
        path = self.folder / f"{name}.git"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
        return path

    def add_pull(self, repo, head, branch, **fields):
        number = len(self.pulls) + 1
        pull = _example("pull-request", labels=[], requested_teams=[])
        pull |= {"number": number, "node_id": f"PR_{number}", "merged_at": None, **fields}
        pull["html_url"] = f"{self.url}/{repo}/pull/{number}"
        pull["head"] |= {"label": f"{head.split('/')[0]}:{branch}", "ref": branch, "repo": self._repository(head)}
        pull["base"] |= {"ref": "main", "repo": self._repository(repo)}
        self.pulls.append(pull)
        return pull

    def answer(self, method, target, headers, data):
        self.requests.append((method, target))
        url = urlsplit(target)
        if not url.path.startswith("/api/"):
            if self.faults and self.faults[0].method == f"git {method}":
                return self.faults.pop(0).status, {}, b""
            return self._git(method, url, headers, data)
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {"message": f"Bad credentials: {headers['Authorization']}"}
        fault = self.faults.pop(0) if self.faults and self.faults[0].method == method else None
        if fault is None or fault.after_the_work:
            body = json.loads(data) if data else None
            reply = self._graphql(body) if url.path == "/api/graphql" else self._checked(method, url, body)
        return (fault.status, fault.headers, fault.body or {"message": fault.message}) if fault else reply

    def _checked(self, method, url, body):
        described, query = operation(method, url.path), dict(parse_qsl(url.query))
        check_request(described, query, body)
        status, headers, reply = self._rest(method, *_PATH.fullmatch(url.path).groups(), query, body)
        _validate(reply, _follow(described["responses"][str(status)])["content"]["application/json"]["schema"])
        return status, headers, reply

    def _rest(self, method, repo, pulls, number, query, body):
        if not (self.folder / f"{repo}.git").exists():
            return 404, {}, {"message": "Not Found"}
        if not pulls:
            return 200, {}, self._repository(repo)
        if method == "PATCH":
            self.pulls[int(number) - 1].update(body)
            return 200, {}, self.pulls[int(number) - 1]
        if method == "GET":
            found, end = self._matching(query["state"], query["head"]), int(query["page"]) * PAGE
            link = {"Link": f'<{self.url}/next>; rel="next"'} if found[end:] else {}
            return 200, link, found[end - PAGE : end]
        if self._matching("open", body["head"]):
            return 422, {}, {"message": "Validation Failed", "documentation_url": self.url}
        head, branch = body.get("head_repo", repo), body["head"].partition(":")[2]
        assert (self.folder / f"{head}.git/refs/heads/{branch}").exists()
        fields = {key: body[key] for key in ("title", "body", "draft", "maintainer_can_modify") if key in body}
        return 201, {}, self.add_pull(repo, head, branch, **fields)

    def _matching(self, state, label):
        return [pull for pull in reversed(self.pulls) if (pull["state"], pull["head"]["label"]) == (state, label)]

    def _repository(self, name):
        repository = _example("full-repository-default-response", language="Python")
        del repository["source"], repository["parent"]
        return repository | {"full_name": name, "default_branch": "main", "clone_url": f"{self.url}/{name}.git"}

    def _graphql(self, body):
        mutation = _MUTATION.fullmatch(body["query"])[1]
        (pull,) = (pull for pull in self.pulls if pull["node_id"] == body["variables"]["id"])
        pull["draft"] = _DRAFT_AFTER[mutation]
        return 200, {}, {"data": {mutation: {"clientMutationId": None}}}

    def _git(self, method, url, headers, data):
        if headers.get_all("Authorization") != [
            "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        ]:
            return 401, {"WWW-Authenticate": "Basic"}, b""
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
            "REMOTE_USER": "main2main",
            "REQUEST_METHOD": method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=data, env=environment, capture_output=True, check=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        return 200, dict(email.message_from_bytes(head)), content


@contextmanager
def serve(folder):
    github = GitHub(folder)

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                status, headers, content = github.answer(self.command, self.path, self.headers, data)
            except Exception:
                github.violations.append(traceback.format_exc()[:3000])
                status, headers, content = 400, {}, {"message": "not as described"}
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        github.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
    assert not github.violations, github.violations[0]
