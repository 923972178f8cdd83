"""A real sshd on loopback, with keys of its own. Tests that use it are marked `host`."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import until

_SERVER = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/client_key.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
DisableForwarding yes
PrintMotd no
PrintLastLog no
SetEnv {environment}
"""
_CLIENT = """\
Host *
    HostName 127.0.0.1
    Port {port}
    User {user}
    IdentityFile {folder}/client_key
    IdentitiesOnly yes
    IdentityAgent none
    HostKeyAlias sshd-of-the-test
    UserKnownHostsFile {folder}/known_hosts
    GlobalKnownHostsFile /dev/null
    StrictHostKeyChecking yes
"""


class Sshd:
    """Within `with`, `[sshd.ssh, sshd.HOST, "foundry", ...]` runs a command there.

    A session has a throwaway HOME, `foundry` on its PATH, and whatever `environment` adds. For a
    program that runs `ssh` itself, put `sshd.ssh.parent` first on PATH. Any name leads here.
    """

    HOST = "gate-host"

    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        self.ssh = self.folder / "bin/ssh"
        self.log = self.folder / "sshd.log"
        self._environment = {
            "HOME": self.folder / "user",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "FOUNDRY_MIN_FREE_DISK_GB": "0",
        } | environment

    def __enter__(self):
        self._configure()
        server = shutil.which("sshd", path=f"/usr/sbin{os.pathsep}{os.defpath}")
        with self.log.open("wb") as log:
            self._server = psutil.Popen(
                [server, "-D", "-e", "-f", self.folder / "sshd_config"], stderr=log, env={}
            )
        until(lambda: "listening" in self.log.read_text() or self._server.poll(), "sshd")
        assert self._server.poll() is None, self.log.read_text()
        return self

    def __exit__(self, *_):
        self.stop()

    def connections(self):
        """The server's own processes for each link: suspend them to stall it, or kill them."""
        return [it for it in self._server.children(recursive=True) if it.name().startswith("sshd")]

    def stop(self):
        if self._server.poll() is None:
            for process in [*self.connections(), self._server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._server.wait()

    def _configure(self):
        folder = self.folder
        self.ssh.parent.mkdir(parents=True)
        (folder / "user").mkdir()
        for key in ("host_key", "client_key"):
            make = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
            subprocess.run(make, check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            facts = {"folder": folder, "port": probe.getsockname()[1]}
        variables = " ".join(f'"{name}={value}"' for name, value in self._environment.items())
        (folder / "sshd_config").write_text(_SERVER.format(environment=variables, **facts))
        (folder / "ssh_config").write_text(_CLIENT.format(user=getpass.getuser(), **facts))
        host_key = (folder / "host_key.pub").read_text()
        (folder / "known_hosts").write_text(f"sshd-of-the-test {host_key}")
        # ssh finds ~/.ssh through the password file, so a throwaway HOME would not keep it out.
        client = shlex.join([shutil.which("ssh"), "-F", str(folder / "ssh_config")])
        self.ssh.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
        self.ssh.chmod(0o755)
