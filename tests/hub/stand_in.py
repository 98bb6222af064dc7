"""A stand-in for the Hub on loopback: as much of its API as the real client needs to push and to load."""

import base64
import hashlib
import json
import re
import socket
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

WRITER, READER = "hf_" + "w" * 34, "hf_" + "r" * 34
LARGE = 10_000_000


@dataclass
class Repo:
    private: bool = False
    gated: bool = False
    """Nobody has been granted access."""
    refs: dict = field(default_factory=dict)
    commits: dict = field(default_factory=dict)

    def commit(self, ref, files):
        sha = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[sha], self.refs[ref] = files, sha
        return sha

    def files(self, revision="main"):
        return self.commits[self.refs.get(revision, revision)]


class Refusal(Exception):
    def __init__(self, status, message, code=None, **body):
        self.status, self.message, self.code, self.body = status, message, code, body


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.calls = {}, {}, []
        self.faults = {}
        """By the name of a route: a status to answer with, "drop", or a function to call first."""

    def add_repo(self, name, files=None, private=False):
        self.repos[name] = Repo(private)
        self.repos[name].commit("main", {".gitattributes": b"*.gz filter=lfs\n", **(files or {})})
        return self.repos[name]


NAME = r"([^/]+/[^/]+)"
ROUTES = {
    "whoami": "GET /api/whoami-v2",
    "create": "POST /api/repos/create",
    "validate": "POST /api/validate-yaml",
    "info": f"GET /api/models/{NAME}(?:/revision/([^/]+))?",
    "tree": f"GET /api/models/{NAME}/tree/([^/]+)/?(.*)",
    "branch": f"POST /api/models/{NAME}/branch/([^/]+)",
    "preupload": f"POST /api/models/{NAME}/preupload/([^/]+)",
    "commit": f"POST /api/models/{NAME}/commit/([^/]+)",
    "batch": rf"POST /{NAME}\.git/info/lfs/objects/batch",
    "upload": "PUT /blobs/(.+)",
    "resolve": f"(?:GET|HEAD) /{NAME}/resolve/([^/]+)/(.+)",
}


def blob_id(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.extra, status = {}, 200
        try:
            result = self.route()
        except Refusal as refusal:
            status, result = refusal.status, {"error": refusal.message, **refusal.body}
            self.extra = {"X-Error-Message": refusal.message, "X-Error-Code": refusal.code, **self.extra}
            if status >= 500:
                result = b"<html>Internal error</html>"
        if result is None:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        data = result if isinstance(result, bytes) else json.dumps(result).encode()
        self.send_response(status)
        for key, value in {**self.extra, "Content-Length": len(data)}.items():
            if value is not None:
                self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def route(self):
        for name, pattern in ROUTES.items():
            if found := re.fullmatch(pattern, f"{self.command} {urlsplit(self.path).path}"):
                self.server.calls.append(name)
                fault = self.server.faults.get(name)
                if fault == "drop":
                    return None
                if callable(fault):
                    fault()
                elif fault:
                    raise Refusal(fault, "A fault")
                if self.token not in ("", WRITER, READER):
                    raise Refusal(401, "Invalid credentials in Authorization header")
                return getattr(self, name)(*(part and unquote(part) for part in found.groups()))
        raise Refusal(404, "No such route")

    def find(self, name, revision=None):
        repo = self.server.repos.get(name)
        if repo is None or (repo.private and not self.token):
            raise Refusal(404 if self.token else 401, "Repository not found", "RepoNotFound")
        sha = repo.refs.get(revision or "main", revision)
        if sha not in repo.commits:
            raise Refusal(404, "Invalid rev id", "RevisionNotFound")
        return repo, sha, repo.commits[sha]

    def may_write(self, name):
        if self.token != WRITER or not (name.startswith("me/") or "create_pr=1" in self.path):
            raise Refusal(403 if self.token else 401, "You lack the rights")

    def whoami(self):
        return {"name": "me"}

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization'] or 'me'}/{asked['name']}"
        self.may_write(name)
        if name in self.server.repos:
            self.send_response(409)
            self.end_headers()
            self.wfile.write(json.dumps({"error": "It exists", "url": f"{self.server.url}/{name}"}).encode())
            return None
        self.server.add_repo(name, private=bool(asked.get("private")) or asked.get("visibility") == "private")
        return {"url": f"{self.server.url}/{name}"}

    def validate(self):
        front = re.match(r"---\n(.*?)\n---", json.loads(self.body)["content"], re.DOTALL)
        metadata = yaml.safe_load(front[1]) if front else {}
        bases = metadata.get("base_model") or []
        faults = [
            f'"base_model" with value "{base}" is not valid'
            for base in ([bases] if isinstance(bases, str) else bases)
            if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", base)
        ]
        if not str(metadata.get("license", "other")).islower():
            faults.append('"license" must be a known one')
        if faults:
            raise Refusal(400, "Invalid metadata", errors=[{"message": fault} for fault in faults])
        return {}

    def info(self, name, revision):
        repo, sha, files = self.find(name, revision)
        return {
            "id": name,
            "sha": sha,
            "private": repo.private,
            "siblings": [{"rfilename": f} for f in files],
        }

    def tree(self, name, revision, folder):
        files = {path: data for path, data in self.find(name, revision)[2].items() if path.startswith(folder)}
        if not files:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        return [{"type": "file", "path": p, "size": len(d), "oid": blob_id(d)} for p, d in files.items()]

    def branch(self, name, branch):
        self.may_write(name)
        repo, sha, _ = self.find(name, json.loads(self.body).get("startingPoint"))
        if branch in repo.refs:
            raise Refusal(409, "It exists")
        repo.refs[branch] = sha
        return {}

    def preupload(self, name, revision):
        self.may_write(name)
        files, asked = self.find(name, revision)[2], json.loads(self.body)
        ignored = asked.get("gitIgnore", files.get(".gitignore", b"").decode()).split()
        return {
            "files": [
                {
                    "path": file["path"],
                    "uploadMode": "lfs" if file["size"] > LARGE else "regular",
                    "shouldIgnore": file["path"] in ignored,
                    "oid": blob_id(files[file["path"]]) if file["path"] in files else None,
                }
                for file in asked["files"]
            ]
        }

    def batch(self, name):
        objects = json.loads(self.body)["objects"]
        href = f"{self.server.url}/blobs/"
        return {"objects": [{**o, "actions": {"upload": {"href": href + o["oid"]}}} for o in objects]}

    def upload(self, oid):
        assert hashlib.sha256(self.body).hexdigest() == oid
        self.server.blobs[oid] = self.body
        return {}

    def commit(self, name, revision):
        self.may_write(name)
        repo, parent, old = self.find(name, revision)
        files, is_pr = dict(old), "create_pr=1" in self.path
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "header" and value.get("parentCommit", parent) != parent:
                raise Refusal(412, "A commit has happened since")
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif key == "deletedFile":
                del files[value["path"]]
        number = 1 + sum(ref.startswith("refs/pr/") for ref in repo.refs)
        sha, url = repo.commit(f"refs/pr/{number}" if is_pr else revision, files), f"{self.server.url}/{name}"
        return {
            "commitOid": sha,
            "commitUrl": f"{url}/commit/{sha}",
            "pullRequestUrl": f"{url}/discussions/{number}",
        }

    def resolve(self, name, revision, path):
        repo, sha, files = self.find(name, revision)
        if repo.gated:
            raise Refusal(403, "Access to this model is restricted", "GatedRepo")
        self.extra["X-Repo-Commit"] = sha
        if path not in files:
            raise Refusal(404, "Entry not found", "EntryNotFound")
        self.extra["ETag"] = f'"{blob_id(files[path])}"'
        return files[path]
