"""Installs what is in k8s/ as the manual says to, with Kustomize or with Helm."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Namespace, Object, until

ROOT = Path(__file__).resolve().parents[2]
K8S = ROOT / "k8s"

SECRET = "maintainer-credentials"
SHARDS = 4

WRITER = {
    "name": "writer",
    "image": "writer:VERSION",
    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
}

# The chart's values for each Kustomize base.
SHAPES: dict[str, Object] = {
    "cronjob": {},
    "indexed-job": {"cronjob": {"shards": SHARDS}},
    "serve": {"mode": "serve"},
    "sidecar": {"mode": "sidecar", "sidecar": {"writers": [WRITER]}},
}


@dataclass(frozen=True)
class Installer:
    namespace: Namespace
    tool: str
    scratch: Path

    def store_credentials(self, variables: dict[str, str]) -> None:
        data = variables | {"AWS_EC2_METADATA_DISABLED": "true"}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}}
        self.namespace.apply(secret | {"stringData": data})

    def install(self, shape: str, policy: Object) -> None:
        """Installs or upgrades."""
        file = self.scratch / "policy.yaml"
        file.write_text(json.dumps({"version": 1} | policy))
        if self.tool == "helm":
            args = ("upgrade", "--install", "maintainer", K8S / "chart")
            values = SHAPES[shape] | {"credentialsSecret": SECRET}
            self.namespace.helm(*args, f"--set-file=policy={file}", values=values)
            return
        overlay = {
            "resources": [os.path.relpath(K8S / shape, self.scratch)],
            "images": [{"name": "maintainer", "newTag": "1.2.3"}],
            "configMapGenerator": [
                {"name": "maintainer-policy", "behavior": "replace", "files": [file.name]}
            ],
        }
        (self.scratch / "kustomization.yaml").write_text(json.dumps(overlay))
        self.namespace.kubectl("apply", "--kustomize", self.scratch)

    def fire(self) -> None:
        """Has the CronJob's own controller start one Job, without waiting for the hour."""
        self.namespace.patch("cronjob", "maintainer", spec={"schedule": "@every 1s"})
        until("a Job", lambda: self.namespace.all("jobs"))
        self.namespace.patch("cronjob", "maintainer", spec={"suspend": True})
