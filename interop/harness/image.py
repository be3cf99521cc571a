"""The OCI image, read by skopeo and run by bubblewrap, since no container engine is at hand."""

import json
import os
import shutil
import signal
import subprocess
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.cluster import output


@dataclass(frozen=True)
class Image:
    rootfs: Path
    config: dict[str, Any]

    @classmethod
    def unpack(cls, archive: Path, folder: Path) -> "Image":
        """skopeo picks this machine's platform, and checks each digest on the way."""
        blobs, rootfs = folder / "blobs", folder / "rootfs"
        output("skopeo", "--insecure-policy", "copy", f"oci-archive:{archive}", f"dir:{blobs}")

        def blob(descriptor: dict[str, str]) -> Path:
            return blobs / descriptor["digest"].removeprefix("sha256:")

        manifest = json.loads((blobs / "manifest.json").read_text())
        for layer in manifest["layers"]:
            with tarfile.open(blob(layer)) as files:
                files.extractall(rootfs, filter="fully_trusted")  # the modes are under test
        return cls(rootfs, json.loads(blob(manifest["config"]).read_text())["config"])


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    read_only: bool = False


@dataclass(frozen=True)
class Spec:
    args: Sequence[str]
    env: dict[str, str] = field(default_factory=dict)
    mounts: Sequence[Mount] = ()
    user: str = ""
    # Files to add to the root, by their absolute path.
    files: dict[str, str] = field(default_factory=dict)


class Container:
    """The image's entrypoint as process 1, on a read-only root, but on this machine's network."""

    def __init__(self, image: Image, spec: Spec, scratch: Path) -> None:
        root, self._log = scratch / "root", scratch / "log"
        shutil.copytree(image.rootfs, root, copy_function=os.link)
        for name, text in spec.files.items():
            (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / name[1:]).write_text(text)
        uid, gid = (spec.user or image.config["User"]).split(":")
        command = ["bwrap", "--unshare-user", "--uid", uid, "--gid", gid, "--cap-drop", "ALL"]
        command += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--clearenv"]
        command += ["--ro-bind", str(root), "/", "--chdir", "/"]
        for mount in spec.mounts:
            (root / mount.target[1:]).mkdir(parents=True, exist_ok=True)
            bind = "--ro-bind" if mount.read_only else "--bind"
            command += [bind, str(mount.source), mount.target]
        for name, value in spec.env.items():
            command += ["--setenv", name, value]
        read, write = os.pipe()
        command += ["--info-fd", str(write), *image.config["Entrypoint"], *spec.args]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, pass_fds=[write])
        os.close(write)
        with os.fdopen(read) as pipe:
            info = pipe.read()
        assert info, f"bubblewrap did not start: {self.log()}"
        self._pid = int(json.loads(info)["child-pid"])

    def log(self) -> str:
        return self._log.read_text()

    def exit_code(self) -> int | None:
        return self._process.poll()

    def wait(self, seconds: float = 120) -> int:
        return self._process.wait(seconds)

    def send(self, number: signal.Signals) -> None:
        if self.exit_code() is None:
            os.kill(self._pid, number)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
