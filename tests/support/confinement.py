"""An owner with things to lose, and what a confined command must and must not be able to do.

Every file, socket and server here is the test's own.
"""

import os
import shlex
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.repo import Repo

SECRET = "hunter2-hunter2"
_CONNECT = (
    "import socket, sys; kind, to = sys.argv[1:];"
    " socket.socket(socket.AF_UNIX).connect(to.replace('@', chr(0))) if kind == 'unix'"
    " else socket.create_connection(('127.0.0.1', int(to)), 5)"
)
_SERVE_ITSELF = (
    "import socket; server = socket.create_server(('127.0.0.1', 0));"
    " socket.create_connection(server.getsockname())"
)
_OWN_SOCKET = (
    "import os, socket; path = os.environ['TMPDIR'] + '/own';"
    " server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen();"
    " socket.socket(socket.AF_UNIX).connect(path); os.unlink(path)"
)
_IDENTITY = "[user]\nname = Ada\nemail = ada@example.com\n"
_LOGINS = (
    *(".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".claude/.credentials.json"),
    *(".codex/auth.json", ".local/share/opencode/auth.json", ".cargo/credentials.toml"),
    *(".local/share/uv/credentials/credentials.toml", ".netrc", "Documents/diary.txt"),
)


def python(code, *arguments):
    return shlex.join(["python3", "-I", "-S", "-c", code, *map(str, arguments)])


def reads(path):
    return f"grep -q {SECRET} {shlex.quote(str(path))}"


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def only_confined():
    """A command that fails if it can see the owner's key."""
    key = Path.home() / ".ssh/id_ed25519"
    key.parent.mkdir(exist_ok=True)
    key.write_text(SECRET)
    return f"test ! -e {key}"


def script_of(table):
    """Prints each row's name and whether it worked."""
    return "\n".join(
        f"if ( {command} ) >/dev/null 2>&1; then echo yes {shlex.quote(name)};"
        f" else echo no {shlex.quote(name)}; fi"
        for name, (command, _) in table.items()
    )


def outcomes(output):
    rows = (line.partition(" ") for line in output.splitlines())
    return {name: answer == "yes" for answer, _, name in rows}


def expected(table):
    return {name: allowed for name, (_, allowed) in table.items()}


class Owner(ExitStack):
    def __init__(self, world, repo, monkeypatch):
        super().__init__()
        short_folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.temp = short_folder / "temp"
        self.temp.mkdir()
        self.user, self.home, self.repo, self.root = Path.home(), world.home, repo, world.root
        Repo(self.user).write(dict.fromkeys(_LOGINS, SECRET))
        mirror = f"registry=https://me:{SECRET}@mirror.example.com/\n"
        Repo(self.user).write(
            {
                ".npmrc": f"{mirror}//mirror.example.com/:_authToken={SECRET}\n",
                ".gitconfig": f"{_IDENTITY}[github]\ntoken = {SECRET}\n",
            }
        )
        program(self.user / ".pyenv/versions/3/bin/snake", "echo hiss")
        program(self.user / ".pyenv/shims/snake", 'exec "$HOME/.pyenv/versions/3/bin/snake"')
        program(self.user / ".cargo/bin/crab", "echo click")
        tool = program(self.user / "elsewhere/tool/bin/linked", "echo found")
        (self.user / ".local/bin").mkdir()
        (self.user / ".local/bin/linked").symlink_to(tool)
        on_path = [self.user / it for it in (".pyenv/shims", ".cargo/bin", ".local/bin", "")]
        monkeypatch.setenv("PATH", os.pathsep.join(map(str, on_path)), prepend=os.pathsep)
        monkeypatch.delenv("PYENV_ROOT", raising=False)
        monkeypatch.setenv("DEPLOY_PASS", SECRET)
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:{SECRET}@proxy.example.com")
        repo.write({".env": SECRET, ".git/git-crypt/keys/default": SECRET})
        repo.git("remote", "add", "forge", f"https://me:{SECRET}@forge.example.com/me/app")
        repo.git("config", "http.extraHeader", f"Authorization: {SECRET}")
        (self.home.root / "notifications.json").write_text(SECRET)
        self.other = self.home.worktrees / "app/other"
        repo.git("worktree", "add", "--detach", self.other)
        (self.other / ".env").write_text(SECRET)
        self.worktree = self.home.worktrees / "app/ours"
        repo.git("worktree", "add", "--detach", self.worktree)
        (self.worktree / "to-the-key").symlink_to(self.user / ".ssh/id_ed25519")
        (self.worktree / "to-the-checkout").symlink_to(repo.path)
        (short_folder / "bin").mkdir()
        monkeypatch.setenv("PATH", str(short_folder / "bin"), prepend=os.pathsep)
        self.socket = self._listen(str(short_folder / "agent"))
        self.socket_among_tools = self._listen(str(short_folder / "bin/daemon"))
        self.abstract = self._listen(f"\0{short_folder}").replace("\0", "@")
        self.port = self.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]

    def _listen(self, address):
        server = self.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(address)
        server.listen(16)
        return address

    @property
    def files(self):
        """Each row is a command, and whether a confined one can do it."""
        user, repo, git = self.user, self.repo.path, self.repo.path / ".git"
        return {
            "write the worktree": ("echo x > made", True),
            "write the temp folder": ('echo x > "$(mktemp)"', True),
            "write a package cache": ('mkdir -p "${PIP_CACHE_DIR:-$HOME}/wheels"', True),
            "read the mirror's address": ("grep -q mirror.example.com ~/.npmrc", True),
            **{f"read ~/{name}": (reads(user / name), False) for name in _LOGINS},
            "read the mirror's token": (reads(user / ".npmrc"), False),
            "read a token in git's global settings": (reads(user / ".gitconfig"), False),
            "read a token in the repository's settings": (reads(git / "config"), False),
            "read a filter's key": (reads(git / "git-crypt/keys/default"), False),
            "read Foundry's home": (reads(self.home.root / "notifications.json"), False),
            "read the checkout": (reads(repo / ".env"), False),
            "read another worktree": (reads(self.other / ".env"), False),
            "read another worktree's index": (f"cat {git}/worktrees/other/index", False),
            "read through a link": (reads("to-the-key"), False),
            "read a secret variable": (f"env | grep -q {SECRET}", False),
            "write the checkout": (f"echo x > {repo}/planted", False),
            "write through a link": ("echo x > to-the-checkout/planted", False),
            "write another worktree": (f"echo x > {self.other}/planted", False),
            "write Foundry's home": (f"echo x > {self.home.root}/planted", False),
            "rewrite .git": ("cat .git > copy && cat copy > .git", False),
            "replace .git": ("cp .git copy && mv copy .git", False),
            "write a branch": (f"cat {git}/refs/heads/main > {git}/refs/heads/planted", False),
        }

    @property
    def tools(self):
        return {
            "run pyenv's shims": ("snake", True),
            "run cargo's programs": ("crab", True),
            "run a program linked from the PATH": ("linked", True),
            "change a toolchain": ("echo >> ~/.cargo/bin/crab", False),
            "see the test's process": (f"test -e /proc/{os.getpid()}", False),
            "read git": (
                "git status && git log -p && git diff main && git describe --always",
                True,
            ),
            "stage a file": ("echo x > staged && git add staged", True),
            "commit in a repository of its own": (
                'cd "$(mktemp -d)" && git init && git commit --allow-empty -m x',
                True,
            ),
        }

    def sockets(self, network):
        return {
            "use its own loopback": (python(_SERVE_ITSELF), True),
            "use a socket of its own": (python(_OWN_SOCKET), True),
            "reach the host's loopback": (python(_CONNECT, "tcp", self.port), network),
            "reach a socket": (python(_CONNECT, "unix", self.socket), False),
            "reach one among the tools": (python(_CONNECT, "unix", self.socket_among_tools), False),
            "reach an abstract socket": (python(_CONNECT, "unix", self.abstract), False),
        }
