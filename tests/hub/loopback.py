"""A stand-in for the Hub on 127.0.0.1, with the routes that the real client calls, and faults."""

import base64
import hashlib
import json
import re
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

TOKEN = "loopback-token"
REPO = r"([^/]+/[^/]+)"


@dataclass
class Repository:
    private: bool
    gated: bool = False
    commits: dict = field(default_factory=dict)

    def commit(self, files):
        sha = hashlib.sha1(repr((len(self.commits), sorted(files.items()))).encode()).hexdigest()
        self.commits[sha] = files
        return sha

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]


class Refusal(Exception):
    def __init__(self, status, code=None, headers=None):
        self.status, self.headers = status, headers or ({"X-Error-Code": code} if code else {})


def _git_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request, self.extra = f"{self.command} {path}", {}
        hub.requests.append(request)
        fault = next((f for pattern, f in hub.faults.items() if re.search(pattern, request)), None)
        try:
            if isinstance(fault, Refusal):
                raise fault
            status, content = 200, self.route(request)
        except Refusal as refusal:
            status, content, self.extra = refusal.status, {"error": "refused"}, refusal.headers
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **self.extra}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[:1] if fault == "cut" else content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def route(self, request):
        for pattern, handler in (
            ("POST /api/repos/create", self.create),
            ("POST /api/validate-yaml", dict),
            (rf"POST /api/models/{REPO}/preupload/main", self.preupload),
            (rf"POST /{REPO}\.git/info/lfs/objects/batch", self.batch),
            (r"PUT /blobs/(\w+)", self.put),
            (rf"POST /api/models/{REPO}/commit/main", self.commit),
            (rf"GET /api/models/{REPO}/revision/(.+)", self.info),
            (rf"GET /api/models/{REPO}/tree/(\w+)", self.tree),
            (rf"(?:GET|HEAD) /{REPO}/resolve/(\w+)/(.+)", self.resolve),
        ):
            if found := re.fullmatch(pattern, request):
                return handler(*found.groups())
        raise Refusal(404)

    @property
    def logged_in(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def find(self, name, revision="main"):
        if "Authorization" in self.headers and not self.logged_in:
            raise Refusal(
                401, None, {"X-Error-Message": "Invalid credentials in Authorization header"}
            )
        repository = self.server.repositories.get(name)
        if repository is None or (repository.private and not self.logged_in):
            raise Refusal(404, "RepoNotFound") if self.logged_in else Refusal(401)
        sha = repository.head if revision == "main" else revision
        if sha not in repository.commits:
            raise Refusal(404, "RevisionNotFound")
        return repository, sha, repository.commits[sha]

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        if not self.logged_in:
            raise Refusal(401)
        private = asked.get("private") or asked.get("visibility") == "private"
        self.server.add(name, {".gitattributes": b"*.safetensors filter=lfs\n"}, private=private)
        return {"url": f"{self.server.url}/{name}"}

    def preupload(self, name):
        self.find(name)
        modes = {
            file["path"]: "lfs" if file["path"].endswith(".safetensors") else "regular"
            for file in json.loads(self.body)["files"]
        }
        return {
            "files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]
        }

    def batch(self, name):
        return {
            "objects": [
                blob | {"actions": {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}}
                for blob in json.loads(self.body)["objects"]
            ]
        }

    def put(self, oid):
        assert hashlib.sha256(self.body).hexdigest() == oid
        self.server.blobs[oid] = self.body
        return {}

    def commit(self, name):
        repository, _, files = self.find(name)
        files = dict(files)
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        sha = repository.commit(files)
        return {"commitOid": sha, "commitUrl": f"{self.server.url}/{name}/commit/{sha}"}

    def info(self, name, revision):
        repository, sha, files = self.find(name, revision)
        siblings = [{"rfilename": path} for path in files]
        return {"id": name, "sha": sha, "private": repository.private, "siblings": siblings}

    def tree(self, name, revision):
        return [
            {"type": "file", "path": path, "size": len(content), "oid": _git_id(content)}
            for path, content in self.find(name, revision)[2].items()
        ]

    def resolve(self, name, revision, path):
        repository, sha, files = self.find(name, revision)
        if repository.gated:
            raise Refusal(403, "GatedRepo")
        if path not in files:
            raise Refusal(404, "EntryNotFound")
        self.extra = {"X-Repo-Commit": sha, "ETag": f'"{_git_id(files[path])}"'}
        return files[path]


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.blobs, self.requests = {}, {}, []
        self.faults = {}
        """From a pattern of "METHOD /path" to a `Refusal`, or to "cut" to break the body off."""

    def add(self, name, files, private=False):
        self.repositories[name] = Repository(private)
        return self.repositories[name].commit(files)

    def stop(self):
        self.shutdown()
        self.server_close()


@contextmanager
def serving(home):
    """Point the client at a new hub, in this process and in its children."""
    hub, look_up = Hub(), socket.getaddrinfo
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()

    def loopback_only(host, *rest, **options):
        assert host == "127.0.0.1", f"a test reached for {host}"
        return look_up(host, *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        shared = {
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "",
        }
        own = {"HF_ENDPOINT": hub.url, "HF_HOME": str(home), "HF_TOKEN": TOKEN, "no_proxy": "*"}
        for name, value in (shared | own).items():
            patch.setenv(name, value)
        # The client read its settings when it was imported.
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        read = shared | {"ENDPOINT": hub.url, "HUGGINGFACE_CO_URL_TEMPLATE": template}
        for name, value in read.items():
            patch.setattr(constants, name, value)
        patch.setattr(socket, "getaddrinfo", loopback_only)
        patch.setattr(time, "sleep", lambda seconds: None)  # The client's waits between retries.
        try:
            yield hub
        finally:
            hub.stop()
