"""A real Kubernetes control plane on loopback, with no scheduler and no node."""

import json
import os
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any, TypeVar

from harness.servers import HOST, free_ports

Object = dict[str, Any]
T = TypeVar("T")

TOKEN = "dummy-token"
CONTROLLERS = "job,cronjob,deployment,replicaset,statefulset,serviceaccount"
PATIENCE_SECONDS = 120
APIS = {"jobs": "apis/batch/v1", "cronjobs": "apis/batch/v1", "deployments": "apis/apps/v1"}


def until(what: str, probe: Callable[[], T | None]) -> T:
    """Returns the first true value that probe gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return found


def output(*command: str | Path, stdin: str = "", **options: Any) -> str:
    """Runs a command that must succeed."""
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=900, **options
    )
    if done.returncode != 0:
        raise CommandError(f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}")
    return str(done.stdout)


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Namespace:
    home: Path
    port: int
    name: str

    def _call(self, tool: str, *args: str | Path, stdin: str = "") -> str:
        # Nothing of the caller's may lead a client to another cluster.
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        where = (f"--kubeconfig={self.home / 'kubeconfig'}", f"--namespace={self.name}")
        return output(tool, *where, *args, stdin=stdin, env=env)

    def kubectl(self, *args: str | Path, stdin: str = "") -> str:
        """Fails on a warning too, which is all that Pod Security gives for a Pod's template."""
        return self._call("kubectl", "--warnings-as-errors", *args, stdin=stdin)

    def helm(self, *args: str | Path, values: Object) -> str:
        return self._call("helm", *args, "--values=-", stdin=json.dumps(values))

    def apply(self, manifest: str | Object) -> None:
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        self.kubectl("apply", "--server-side", "--filename=-", stdin=text)

    def get(self, kind: str, name: str) -> Object | None:
        return next((o for o in self.all(kind) if o["metadata"]["name"] == name), None)

    def all(self, kind: str) -> list[Object]:
        """Asks the server directly, since polling with kubectl would take up a core."""
        trust = ssl.create_default_context(cafile=self.home / "certs/apiserver.crt")
        path = f"/{APIS.get(kind, 'api/v1')}/namespaces/{self.name}/{kind}"
        with closing(HTTPSConnection(HOST, self.port, context=trust, timeout=60)) as server:
            server.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
            reply = json.load(server.getresponse())
        assert "items" in reply, reply
        return list(reply["items"])

    def patch(self, kind: str, name: str, *args: str, **fields: Any) -> None:
        self.kubectl("patch", kind, name, *args, "--type=merge", "--patch", json.dumps(fields))

    def restricted(self, name: str) -> "Namespace":
        """Creates another namespace, which enforces the restricted Pod Security level."""
        labels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        metadata = {"name": name, "labels": labels}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return Namespace(self.home, self.port, name)


def _write_kubeconfig(home: Path, url: str) -> None:
    cluster = {"server": url, "certificate-authority": str(home / "certs/apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (home / "kubeconfig").touch(0o600)
    (home / "kubeconfig").write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | config))


@contextmanager
def control_plane(home: Path) -> Iterator[Namespace]:
    """Starts etcd, the API server and the controllers, and yields the default namespace."""
    client_port, peer_port, port = free_ports(3)
    client, peer = f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}"
    output("openssl", "genrsa", "-out", home / "sa.key", "2048")
    (home / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
    _write_kubeconfig(home, f"https://{HOST}:{port}")
    default = Namespace(home, int(port), "default")
    running: dict[Path, subprocess.Popen[bytes]] = {}

    with ExitStack() as stack:

        def start(command: str) -> None:
            log = home / f"{command.split()[0]}.log"
            with log.open("wb") as out:
                env = {"PATH": os.environ["PATH"]}
                process = subprocess.Popen(
                    command.split(), cwd=home, env=env, stdout=out, stderr=out
                )
            stack.callback(process.wait)
            stack.callback(process.kill)
            running[log] = process

        def answers(*args: str) -> str | None:
            for log, process in running.items():
                assert process.poll() is None, f"{log.stem} exited\n{log.read_text()[-4000:]}"
            try:
                return default.kubectl(*args)
            except CommandError:
                return None

        start(
            f"etcd --data-dir etcd --listen-client-urls {client} --advertise-client-urls {client}"
            f" --listen-peer-urls {peer} --initial-advertise-peer-urls {peer}"
            f" --initial-cluster default={peer}"
        )
        start(
            f"kube-apiserver --etcd-servers={client} --bind-address={HOST} --secure-port={port}"
            f" --advertise-address={HOST} --endpoint-reconciler-type=none --cert-dir=certs"
            " --token-auth-file=tokens.csv --authorization-mode=RBAC"
            f" --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=https://{HOST}"
            " --service-account-key-file=sa.key --service-account-signing-key-file=sa.key"
        )
        until("the API server", lambda: answers("get", "--raw=/readyz"))
        start(
            "kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false"
            f" --controllers={CONTROLLERS}"
        )
        until("the controllers", lambda: answers("get", "serviceaccount", "default"))
        yield default
