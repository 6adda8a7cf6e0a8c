"""A package index on loopback, with wheels built in memory."""

import io
import json
import re
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class IndexServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.wheels, self.yanked, self.served = {}, set(), []
        self.modern = True
        """If not, it knows neither JSON pages nor range requests."""

    def publish(self, version, files, *, yanked=False):
        name, buffer = f"vllm-{version}-cp38-abi3-manylinux1_x86_64.whl", io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as wheel:
            for path, content in {"vllm/__init__.py": "# vLLM", **files}.items():
                wheel.writestr(path, content)
        self.wheels[name] = buffer.getvalue()
        self.yanked |= {name} if yanked else set()

    def downloaded(self):
        return {path.split("-")[1] for path, _ in self.served if path.endswith(".whl")}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        if self.path == "/simple/vllm/" and index.modern:
            names = [*index.wheels, "vllm-9.0.0.tar.gz"]
            files = [{"filename": n, "url": f"/files/{n}", "hashes": {}, "yanked": n in index.yanked} for n in names]
            self._reply(200, json.dumps({"files": files}).encode(), "application/vnd.pypi.simple.v1+json")
        elif self.path == "/simple/vllm/":
            links = "".join(f'<a href="../../files/{name}#sha256=0">{name}</a>' for name in index.wheels)
            self._reply(200, links.encode(), "text/html; charset=utf-8")
        elif (wheel := index.wheels.get(self.path.removeprefix("/files/"))) is None:
            self._reply(404, b"")
        elif index.modern:
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self._reply(206, wheel[first : last + 1], part=f"bytes {first}-{last}/{len(wheel)}")
        else:
            self._reply(200, wheel)

    def _reply(self, status, body, content_type="application/octet-stream", part=None):
        self.server.served.append((self.path, len(body)))
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if part:
            self.send_header("Content-Range", part)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
