"""The real Nomad on loopback: a server and two workers, with ACLs and mutual TLS.

Each is a machine of its own, as far as namespaces go: it has its own processes and /tmp, and sees
neither this checkout, the tests' folders nor the other machines' disks.
"""

import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.waiting import until

POLICY = Path(__file__).with_name("policy.hcl")
CLOUD_PROBES = ("env_aws", "env_gce", "env_azure", "env_digitalocean")
_CHECKOUT = Path(__file__).parents[2]
_NOBODY = 65534
_EVERY_AGENT = """\
name = "{name}"
data_dir = "{folder}/data"
bind_addr = "127.0.0.1"
log_level = "DEBUG"
disable_update_check = true
ports {{
  http = {http}
  rpc = {rpc}
  serf = {serf}
}}
advertise {{
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}}
consul {{
  address = "unix://{folder}/none.sock"
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}}
acl {{ enabled = true }}
tls {{
  http = true
  rpc = true
  ca_file = "{tls}/nomad-agent-ca.pem"
  cert_file = "{tls}/global-{role}-nomad.pem"
  key_file = "{tls}/global-{role}-nomad-key.pem"
  verify_server_hostname = true
  verify_https_client = true
}}
"""
_SERVER = """\
server {{
  enabled = true
  bootstrap_expect = 1
  min_heartbeat_ttl = "2s"
  heartbeat_grace = "4s"
}}
limits {{ http_max_conns_per_client = 0 }}
"""
# Without the two lists, a worker asks the clouds' metadata addresses where it is.
_WORKER = """\
client {{
  enabled = true
  servers = ["127.0.0.1:{server}"]
  network_interface = "lo"
  cpu_total_compute = 2000
  memory_total_mb = 4000
  gc_disk_usage_threshold = 100
  gc_inode_usage_threshold = 100
  meta {{ label = "{name}" }}
  options = {{
    "fingerprint.allowlist" = "arch,cpu,host,memory,network,nomad,signal,storage"
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "raw_exec"
  }}
}}
plugin "raw_exec" {{
  config {{ enabled = true }}
}}
"""
# Bash stays as process 1, because Nomad hangs where nothing reaps orphans.
_INIT = """\
set -e
mount --bind {program} {root}/nomad
for folder in {hidden}; do [ ! -d "$folder" ] || mount -t tmpfs tmpfs "$folder"; done
while read -r; do
    setpriv --reuid {user} --regid {user} --clear-groups {root}/nomad agent -config agent.hcl \\
        </dev/null >>agent.log 2>&1 &
done
"""


class Machine:
    def __init__(self, cluster, name):
        self.name, self._cluster = name, cluster
        self.folder = cluster.root / "machines" / name
        self.home = self.folder / "home"
        self.ports = {kind: _free_port() for kind in ("http", "rpc", "serf")}
        self._init = None

    def configure(self, role, settings, **more):
        self.home.mkdir(parents=True)
        values = {"name": self.name, "folder": self.folder, "tls": self._cluster.tls, "role": role}
        text = (_EVERY_AGENT + settings).format(**values, **self.ports, **more)
        (self.folder / "agent.hcl").write_text(text)
        for path in (self.folder, self.home):
            os.chown(path, _NOBODY, _NOBODY)

    def start(self):
        """Boots it if it is off, and starts Nomad if that is not running."""
        self._init = self._init or self._boot()
        if not self._agents():
            self._init.stdin.write(b"\n")
            until(self._agents, f"Nomad to start on {self.name}")

    def kill_agent(self):
        """Nomad dies, and its tasks run on."""
        for agent in self._agents():
            agent.kill()
        until(lambda: not self._agents(), f"Nomad to die on {self.name}")

    def power_off(self):
        """Every process dies at once. The disk stays, except for /tmp."""
        if self._init:
            inside = psutil.Process(self._init.pid).children(True)
            self._init.kill()
            self._init.communicate()
            until(lambda: not any(map(_is_alive, inside)), f"{self.name} to be off")
            self._init = None

    def commands(self):
        """Of all that runs on it, apart from Nomad itself."""
        ours = (str(self._cluster.root / "nomad"), "init")
        return [argv for _, argv in self._processes() if argv[0] not in ours]

    def log(self):
        return (self.folder / "agent.log").read_text()

    def _agents(self):
        return [process for process, argv in self._processes() if argv[1:3] == ["agent", "-config"]]

    def _processes(self):
        for process in psutil.Process(self._init.pid).children(True) if self._init else ():
            with suppress(psutil.NoSuchProcess):
                if argv := process.cmdline():
                    yield process, argv

    def _boot(self):
        others = [it.folder for it in self._cluster.machines if it is not self]
        hidden = [*others, self._cluster.secrets, _CHECKOUT, tempfile.gettempdir(), "/tmp"]
        script = _INIT.format(
            program=shlex.quote(self._cluster.program),
            root=self._cluster.root,
            hidden=shlex.join(map(str, dict.fromkeys(hidden))),
            user=_NOBODY,
        )
        apart = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        path = f"{self._cluster.tools}:/usr/local/bin:/usr/bin:/bin:/usr/sbin"
        return subprocess.Popen(
            [*apart, "bash", "-c", 'exec -a init bash -c "$0"', script],
            cwd=self.folder,
            env={"HOME": str(self.home), "PATH": path, "LANG": "C.UTF-8"},
            stdin=subprocess.PIPE,
            bufsize=0,
        )


class Cluster:
    def __init__(self, program, root):
        self.program, self.root = program, root
        self.tls, self.secrets = root / "tls", root / "secrets"
        self.tools = root / "tools"
        """On every worker's PATH, for a test's own programs."""
        self.shared = root / "shared"
        """Where those programs and the test may leave each other notes."""
        self.server = Machine(self, "server")
        self.workers = {name: Machine(self, name) for name in ("w1", "w2")}
        self.machines = [self.server, *self.workers.values()]
        self.address = f"https://127.0.0.1:{self.server.ports['http']}"
        self.admin = None
        """The API, with the management token."""

    def pool(self, only_on=None, **changes):
        """An entry for hosts.json, whose token has no more than the documented policy."""
        label = {"attribute": "${meta.label}", "value": only_on}
        return {
            "address": self.address,
            "token_file": str(self.secrets / "foundry.token"),
            "ca_file": str(self.tls / "nomad-agent-ca.pem"),
            "cert_file": str(self.tls / "global-cli-nomad.pem"),
            "key_file": str(self.tls / "global-cli-nomad-key.pem"),
            "constraints": [label] if only_on else [],
            "resources": {"cpu": 400, "memory_mb": 64},
            "capacity": 8,
        } | changes

    def write_hosts(self, home, **pools):
        """By default, one pool named `farm` of both workers."""
        home.create()
        home.hosts.write_text(json.dumps({"pools": pools or {"farm": self.pool()}}))

    def install(self, name, text):
        """A program that every worker has."""
        (self.tools / name).write_text(text)
        (self.tools / name).chmod(0o755)
        return self.tools / name

    def call(self, method, path, **body):
        reply = self.admin.request(method, path, json=body or None)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def token_for(self, policy, rules):
        """By the commands that the manual gives."""
        pool = self.pool()
        login = {
            "NOMAD_ADDR": self.address,
            "NOMAD_TOKEN": self.admin.headers["X-Nomad-Token"],
            "NOMAD_CACERT": pool["ca_file"],
            "NOMAD_CLIENT_CERT": pool["cert_file"],
            "NOMAD_CLIENT_KEY": pool["key_file"],
        }

        def acl(words):
            command = [self.program, "acl", *words.split()]
            return subprocess.check_output(command, input=rules, env=login, text=True)

        acl(f"policy apply {policy} -")
        return acl(f"token create -name {policy} -policy {policy} -t {{{{.SecretID}}}}")

    def status_of(self, name):
        with suppress(httpx.TransportError):
            if (reply := self.admin.get("nodes")).is_success:
                return next((it["Status"] for it in reply.json() if it["Name"] == name), None)
        return None

    def start(self):
        """Whatever is down. Returns once the server can reach both workers."""
        for machine in self.machines:
            machine.start()
        for name in self.workers:
            until(lambda name=name: self._reaches(name), f"{name} to be ready")

    def recover(self):
        self.start()
        for job in self.call("GET", "jobs"):
            if job["Status"] != "dead":
                self.call("DELETE", f"job/{job['ID']}")

    def set_up(self):
        for folder in (self.tls, self.secrets, self.tools, self.shared):
            folder.mkdir()
        self.shared.chmod(0o777)
        (self.root / "nomad").touch()
        self._make_certificates()
        self.server.configure("server", _SERVER)
        for worker in self.workers.values():
            worker.configure("client", _WORKER, server=self.server.ports["rpc"])
        self.server.start()
        self._make_tokens()
        self.start()
        self.assert_no_cloud_was_asked()

    def assert_no_cloud_was_asked(self):
        for worker in self.workers.values():
            skipped = " ".join(re.findall(r"skipped_fingerprinters=.*", worker.log()))
            assert all(probe in skipped for probe in CLOUD_PROBES), skipped
        names, values = map(str.split, Path("/proc/net/snmp").read_text().splitlines()[:2])
        assert values[names.index("OutNoRoutes")] == "0", "something tried to leave loopback"

    def _reaches(self, name):
        if self.status_of(name) != "ready":
            return False
        node = next(it for it in self.call("GET", "nodes") if it["Name"] == name)
        return self.admin.get("client/stats", params={"node_id": node["ID"]}).is_success

    def _make_certificates(self):
        for words in (
            "ca create",
            "cert create -server",
            "cert create -client",
            "cert create -cli",
        ):
            command = [self.program, "tls", *words.split()]
            subprocess.run(command, cwd=self.tls, check=True, capture_output=True)
        for path in self.tls.iterdir():
            os.chown(path, _NOBODY, _NOBODY)

    def _make_tokens(self):
        pool = self.pool()
        trusted = ssl.create_default_context(cafile=pool["ca_file"])
        trusted.load_cert_chain(pool["cert_file"], pool["key_file"])
        self.admin = httpx.Client(base_url=f"{self.address}/v1", verify=trusted, timeout=60)

        def bootstrap():
            with suppress(httpx.TransportError):
                reply = self.admin.post("acl/bootstrap")
                return reply.is_success and reply.json()["SecretID"]

        self.admin.headers["X-Nomad-Token"] = until(bootstrap, "the server")
        Path(pool["token_file"]).touch(0o600)
        Path(pool["token_file"]).write_text(self.token_for("foundry", POLICY.read_text()))


@contextmanager
def running_cluster():
    program = os.environ.get("NOMAD_PROGRAM")
    assert program, "Use `make test-cluster`, which installs Nomad and cuts off the network."
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "Nomad is only started where loopback is the only network."
    with ExitStack() as stack:
        # Not under /tmp, which each machine covers with its own.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory("", "nomad-", "/var/tmp")))
        root.chmod(0o755)
        cluster = Cluster(program, root)
        for machine in cluster.machines:
            stack.callback(machine.power_off)
        cluster.set_up()
        stack.callback(cluster.admin.close)
        yield cluster
        cluster.assert_no_cloud_was_asked()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
