"""Stands in for a kubelet: runs a Pod's maintainer container, and reports its status.

The arguments, variables, mounts and user are the Pod's, with one exception: a server listens on
a free port of loopback. Limits are shown to the process as cgroup files, but not enforced.
"""

import base64
import math
import re
import signal
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from harness.cluster import Namespace, Object, until
from harness.image import Container, Image, Mount, Spec
from harness.servers import HOST, free_ports, http

UNITS = {"m": 0.001, "": 1, "Mi": 2**20, "Gi": 2**30}


def quantity(text: str) -> float:
    number = text.rstrip("mMGi")
    return float(number) * UNITS[text.removeprefix(number)]


def container_of(pod: Object) -> Object:
    containers: list[Object] = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    return next(c for c in containers if c["name"] == "maintainer")


class Pod:
    def __init__(self, namespace: Namespace, image: Image, pod: Object, scratch: Path) -> None:
        self._namespace, self._pod, self._scratch = namespace, pod, scratch
        self._spec = container_of(pod)
        self._ports = {p["containerPort"]: free_ports(1)[0] for p in self._spec.get("ports", [])}
        self.name, self.reported = pod["metadata"]["name"], False

        security = pod["spec"]["securityContext"] | self._spec["securityContext"]
        assert security["readOnlyRootFilesystem"]
        assert "command" not in self._spec
        self.sync_volumes()
        spec = Spec(
            args=[self._on_loopback(arg) for arg in self._spec["args"]],
            env=self._environment(),
            mounts=[
                Mount(self._volume(m["name"]), m["mountPath"], m.get("readOnly", False))
                for m in self._spec["volumeMounts"]
            ],
            user=f"{security['runAsUser']}:{security['runAsGroup']}",
            files=self._cgroup(),
        )
        self.container = Container(image, spec, scratch)
        self._report(phase="Running")

    def _on_loopback(self, arg: str) -> str:
        if not arg.startswith("--listen"):
            return arg
        # A probe comes from outside the Pod, and so needs every address and a declared port.
        return f"--listen={HOST}:{self._ports[int(arg.removeprefix('--listen=0.0.0.0:'))]}"

    def _environment(self) -> dict[str, str]:
        env: dict[str, str] = {}
        for source in self._spec.get("envFrom", []):
            secret = self._namespace.get("secrets", source["secretRef"]["name"])
            assert secret, source
            env |= {name: base64.b64decode(v).decode() for name, v in secret["data"].items()}
        return env | {entry["name"]: self._value(entry) for entry in self._spec["env"]}

    def _value(self, entry: Object) -> str:
        match entry:
            case {"value": value}:
                return str(value)
            case {"valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}:
                return str(math.ceil(quantity(self._spec["resources"]["limits"]["cpu"])))
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                if found := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
                    return str(self._pod["metadata"][found[1]][found[2]])
        raise NotImplementedError(entry)

    def _cgroup(self) -> dict[str, str]:
        limits = {k: quantity(v) for k, v in self._spec["resources"]["limits"].items()}
        return {
            "/proc/self/cgroup": "0::/\n",
            "/proc/self/mountinfo": "2 1 0:1 / /sys/fs/cgroup ro - cgroup2 cgroup ro\n",
            "/sys/fs/cgroup/memory.max": f"{limits['memory']:.0f}\n",
            "/sys/fs/cgroup/cpu.max": f"{limits['cpu'] * 100_000:.0f} 100000\n",
        }

    def _volume(self, name: str) -> Path:
        return self._scratch / "volumes" / name

    def sync_volumes(self) -> None:
        mounted = {mount["name"] for mount in self._spec["volumeMounts"]}
        for volume in (v for v in self._pod["spec"]["volumes"] if v["name"] in mounted):
            folder = self._volume(volume["name"])
            folder.mkdir(parents=True, exist_ok=True)
            if "emptyDir" not in volume:
                config = self._namespace.get("configmaps", volume["configMap"]["name"])
                assert config, volume
                _project(folder, config["data"])

    def get(self, path: str, port: str = "maintainer") -> str | None:
        """Returns a page from a named port, or None unless the status is a success."""
        assert self.container.exit_code() is None, self.container.log()
        number = next(p["containerPort"] for p in self._spec["ports"] if p["name"] == port)
        try:
            return http("GET", f"http://{HOST}:{self._ports[number]}{path}").decode()
        except OSError:
            return None

    def pass_probes(self) -> None:
        def passes(probe: Object) -> None:
            until(probe["path"], lambda: self.get(probe["path"], probe["port"]) is not None)

        for name in (name for name in self._spec if name.endswith("Probe")):
            passes(self._spec[name]["httpGet"])
        self._report(conditions=[{"type": "Ready", "status": "True"}])

    def terminate(self) -> int:
        self.container.send(signal.SIGTERM)
        return self.container.wait(self._pod["spec"]["terminationGracePeriodSeconds"])

    def report_exit(self, *conditions: str) -> None:
        code, now = self.container.wait(), datetime.now(UTC).isoformat(timespec="seconds")
        status = {"name": "maintainer", "image": self._spec["image"], "imageID": ""}
        status |= {"state": {"terminated": {"exitCode": code, "finishedAt": now}}}
        self._report(
            phase="Failed" if code else "Succeeded",
            containerStatuses=[status | {"ready": False, "restartCount": 0}],
            conditions=[{"type": kind, "status": "True"} for kind in conditions],
        )
        self.reported = True

    def _report(self, **status: object) -> None:
        self._namespace.patch("pod", self.name, "--subresource=status", status=status)


def _project(folder: Path, files: dict[str, str]) -> None:
    """Lays out a ConfigMap as a kubelet does: links into a hidden folder, swapped at once."""
    hidden = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for name, text in files.items():
        (hidden / name).write_text(text)
    (folder / "..data_tmp").symlink_to(hidden.name)
    (folder / "..data_tmp").replace(folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")


class Kubelet:
    def __init__(self, namespace: Namespace, image: Image, scratch: Path) -> None:
        self._namespace, self._image, self._scratch = namespace, image, scratch
        self.pods: list[Pod] = []

    def pending(self) -> list[Object]:
        return [p for p in self._namespace.all("pods") if p["status"]["phase"] == "Pending"]

    def start(self, pod: Object) -> Pod:
        self.pods.append(
            Pod(self._namespace, self._image, pod, self._scratch / pod["metadata"]["name"])
        )
        return self.pods[-1]

    def start_one(self) -> Pod:
        return self.start(until("a Pod", self.pending)[0])

    def finish_job(self) -> Object:
        """Runs every Pod that appears until the namespace's one Job ends. Returns its status."""

        def step() -> Object | None:
            for pending in self.pending():
                self.start(pending)
            for pod in self.pods:
                if not pod.reported and pod.container.exit_code() is not None:
                    pod.report_exit()
            (job,) = self._namespace.all("jobs")
            reached = {c["type"] for c in job["status"].get("conditions", [])}
            return job["status"] if reached & {"Complete", "Failed"} else None

        return until("the Job to end", step)

    def exit_codes(self) -> list[int]:
        return sorted(pod.container.wait() for pod in self.pods)

    def close(self) -> None:
        for pod in self.pods:
            pod.container.close()
            print(f"--- {pod.name}\n{pod.container.log()}")  # pytest shows it on a failure
