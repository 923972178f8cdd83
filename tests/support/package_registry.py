"""A package registry on loopback, with enough of each protocol for the real clients."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


@dataclass
class Reply:
    body: bytes | str | dict | list = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class PackageRegistry:
    """`routes` maps a path to a Reply, or to a function from a Request to one.

    `before` sees every request first, on that request's thread. It may block, or give a Reply.
    """

    def __init__(self):
        self.routes = {}
        self.requests = []
        self.before = lambda request: None
        self.closing = threading.Event()
        self._published = defaultdict(dict)
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.registry = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def environment(self):
        """What makes it the user's mirror, for Foundry and for the clients."""
        return {
            "UV_DEFAULT_INDEX": f"{self.url}/simple",
            "PIP_INDEX_URL": f"{self.url}/simple",
            "npm_config_registry": f"{self.url}/npm/",
            "YARN_NPM_REGISTRY_SERVER": f"{self.url}/npm/",
            "GOPROXY": f"{self.url}/go",
            "GOSUMDB": "off",
            "HEX_MIRROR": f"{self.url}/hex",
            "FOUNDRY_MAVEN_REPOSITORIES": f"{self.url}/maven",
        }

    def python(self, name, *versions, requires=(), code="", yanked=False, python=None, age=400):
        """Publish wheels whose module has `VERSION` and `code`. They are `age` days old."""
        files, module = self._published["python", name], name.replace("-", "_")
        for version in versions:
            fields = {"Metadata-Version": "2.1", "Name": name, "Version": version}
            metadata = [*fields.items(), *(("Requires-Dist", each) for each in requires)]
            metadata += [("Requires-Python", python)] if python else []
            wheel = _wheel(module, version, metadata, f"VERSION = {version!r}\n{code}")
            filename = f"{module}-{version}-py3-none-any.whl"
            files[version] = {
                "filename": filename,
                "url": self._file(filename, wheel),
                "hashes": {"sha256": hashlib.sha256(wheel).hexdigest()},
                "requires-python": python,
                "yanked": yanked,
                "upload-time": _days_ago(age),
            }
        page = {"meta": {"api-version": "1.0"}, "name": name, "files": list(files.values())}
        kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
        self.routes[f"/simple/{name}/"] = Reply(page, headers=kind)

    def npm(
        self,
        name,
        *versions,
        requires=None,
        code="",
        deprecated=None,
        latest=None,
        files=(),
        age=400,
    ):
        """Publish packages that export `version`. The last published is `latest`."""
        releases, dates = self._published["npm", name], self._published["npm dates", name]
        for version in versions:
            manifest = {"name": name, "version": version, "dependencies": requires or {}}
            source = f"exports.version = {version!r};\n{code}"
            content = {"package.json": json.dumps(manifest), "index.js": source, **dict(files)}
            archive = _tar("package", content)
            dist = {
                "tarball": self._file(f"{name}-{version}.tgz", archive),
                "integrity": f"sha512-{b64encode(hashlib.sha512(archive).digest()).decode()}",
            }
            notice = {"deprecated": deprecated} if deprecated else {}
            releases[version] = manifest | notice | {"dist": dist}
            dates[version] = _days_ago(age)
        tags = {"latest": latest or versions[-1]}
        page = {"name": name, "dist-tags": tags, "versions": releases, "time": dates}
        self.routes[f"/npm/{name}"] = Reply(page)

    def go(self, module, *versions, directives=""):
        """Publish to a module proxy at `/go`. `directives` go into each one's go.mod."""
        listed, place = self._published["go", module], f"/go/{module}/@v"
        for version in versions:
            listed[version] = manifest = f"module {module}\n{directives}"
            files = {"go.mod": manifest, "lib.go": f'package lib\nconst Version = "{version}"\n'}
            archive = _zip({f"{module}@{version}/{name}": text for name, text in files.items()})
            self.routes[f"{place}/{version}.info"] = Reply({"Version": version})
            self.routes[f"{place}/{version}.mod"] = Reply(manifest)
            self.routes[f"{place}/{version}.zip"] = Reply(archive)
        self.routes[f"{place}/list"] = Reply("\n".join(listed))

    def crate(self, name, *versions, yanked=False):
        """Publish empty crates to a sparse index at `/cargo/`. Names have four letters or more."""
        lines = self._published["cargo", name]
        for version in versions:
            manifest = f'[package]\nname = "{name}"\nversion = "{version}"\n'
            archive = _tar(f"{name}-{version}", {"Cargo.toml": manifest, "src/lib.rs": ""})
            self._file(f"{name}/{version}/download", archive)
            line = {"name": name, "vers": version, "deps": [], "features": {}, "yanked": yanked}
            lines[version] = json.dumps(line | {"cksum": hashlib.sha256(archive).hexdigest()})
        self.routes["/cargo/config.json"] = Reply({"dl": f"{self.url}/files"})
        self.routes[f"/cargo/{name[:2]}/{name[2:4]}/{name}"] = Reply("\n".join(lines.values()))

    def answer(self, request):
        self.requests.append(request)
        reply = self.before(request) or self.routes.get(request.path, Reply(status=404))
        return reply(request) if callable(reply) else reply

    def _file(self, name, content):
        self.routes[f"/files/{name}"] = Reply(content)
        return f"{self.url}/files/{name}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that gave up waiting is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path = unquote(urlsplit(self.path).path)
        reply = self.server.registry.answer(Request(self.command, path, headers, sent))
        body, kind = reply.body, {}
        if isinstance(body, dict | list):
            body, kind = json.dumps(body), {"Content-Type": "application/json"}
        body = body.encode() if isinstance(body, str) else body
        self.send_response(reply.status)
        for name, value in (kind | reply.headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


def _wheel(module, version, metadata, source):
    info = f"{module}-{version}.dist-info"
    files = {
        f"{module}.py": source,
        f"{info}/METADATA": "".join(f"{name}: {value}\n" for name, value in metadata),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    return _zip(files)


def _days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%dT%H:%M:%S.000Z}"


def _zip(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return content.getvalue()


def _tar(folder, files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()
