"""The API server admits every base and chart variant, and their Pods, under `restricted`."""

import json
import os

import pytest
import yaml

from harness.cluster import CommandError, Namespace, Object, until
from harness.deploy import K8S, SECRET, SHAPES, WRITER
from harness.kubelet import container_of

POLICY = {"policy": "version: 1\n"}
WORKLOADS = ("CronJob", "Deployment")
LAKE = {"volumes": [{"name": "lake", "persistentVolumeClaim": {"claimName": "lake"}}]}
SPILL_VOLUME = {"spill": {"storageClass": "fast"}}
PULLED = {"repository": "team/maintainer", "tag": "1.2.3", "pullSecrets": ["pull"]}

EVERYTHING = {
    "existingPolicy": "theirs",
    "catalogSecrets": ["unity", "hive.keytab"],
    "image": PULLED,
    "serviceAccount": {"name": "lake", "annotations": {"eks.amazonaws.com/role-arn": "role"}},
    "resources": {"limits": {"cpu": None, "memory": "4Gi"}},
    "spill": {"size": "100Gi", "storageClass": "fast"},
    "userID": None,
    "supplementalGroups": [1000000],
    "extraArgs": ["--log-format=json"],
    "env": [{"name": "MAINTAINER_THREADS", "value": "3"}],
    "volumes": [{"name": "lake", "persistentVolumeClaim": {"claimName": "lake"}}],
    "volumeMounts": [{"name": "lake", "mountPath": "/data"}],
    "podLabels": {"azure.workload.identity/use": "true"},
    "podAnnotations": {"team": "data"},
    "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"pool": "batch"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
}


def render(namespace, values, release="maintainer"):
    return namespace.helm("template", release, K8S / "chart", values=values)


def admitted_pod(namespace, shape):
    if "job" in shape:
        (cronjob,) = namespace.all("cronjobs")
        namespace.kubectl("create", "job", "now", f"--from=cronjob/{cronjob['metadata']['name']}")
    return until("a Pod", lambda: namespace.all("pods"))[0]


def test_restricted_rejects_a_pod_and_a_template_that_could_run_as_root(namespace):
    until("the default account", lambda: namespace.get("serviceaccounts", "default"))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bad"}}
    with pytest.raises(CommandError, match=r"forbidden: violates PodSecurity .restricted"):
        namespace.apply(pod | {"spec": {"containers": [WRITER]}})
    weakened = render(namespace, POLICY).replace("runAsNonRoot: true", "runAsNonRoot: false")
    with pytest.raises(CommandError, match=r"would violate PodSecurity .restricted"):
        namespace.apply(weakened)


def test_every_base_is_tested():
    assert {path.parent.name for path in K8S.glob("*/kustomization.yaml")} == {"common", *SHAPES}


@pytest.mark.parametrize("shape", SHAPES)
def test_base_and_chart_make_the_same(cluster, namespace, shape):
    namespace.kubectl("apply", "--kustomize", K8S / shape)
    other = cluster.restricted(f"{namespace.name}-chart")
    other.apply(render(other, SHAPES[shape] | POLICY | {"credentialsSecret": SECRET}))

    def effective(pod):
        container = container_of(pod)
        container["envFrom"][0]["secretRef"].pop("optional", None)
        container["securityContext"] |= pod["spec"]["securityContext"]
        return container

    assert effective(admitted_pod(namespace, shape)) == effective(admitted_pod(other, shape))
    cronjobs = [cronjob["spec"] for n in (namespace, other) for cronjob in n.all("cronjobs")]
    for spec in cronjobs:
        del spec["jobTemplate"]["spec"]["template"]
    assert cronjobs == cronjobs[::-1]


@pytest.mark.parametrize("shape", SHAPES)
def test_chart_with_every_option(namespace, shape):
    values = SHAPES[shape] | EVERYTHING
    values["cronjob"] = values.get("cronjob", {}) | {"pushgateway": "http://gateway:9091"}
    namespace.apply(render(namespace, values, release="x" * 53))
    pod = admitted_pod(namespace, shape)
    spec, container = pod["spec"], container_of(pod)
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    assert volumes["maintainer-policy"]["configMap"]["name"] == "theirs"
    assert "ephemeral" in volumes["maintainer-spill"]
    assert (spec["serviceAccountName"], spec["nodeSelector"]) == ("lake", {"pool": "batch"})
    assert spec["securityContext"]["supplementalGroups"] == [1000000]
    assert "runAsUser" not in spec["securityContext"]
    assert EVERYTHING["env"] == [e for e in container["env"] if e["name"] == "MAINTAINER_THREADS"]
    assert ("--pushgateway=http://gateway:9091" in container["args"]) == ("job" in shape)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({}, "give one policy"),
        (POLICY | {"existingPolicy": "theirs"}, "give one policy"),
        (POLICY | {"mode": "sidecar"}, "needs a container"),
        (POLICY | {"mode": "daemon"}, "/mode"),
        (POLICY | {"shards": 2}, "'shards' not allowed"),
        (POLICY | {"cronjob": {"shards": 0}}, "/cronjob/shards"),
        (POLICY | {"resources": {"limits": {"memory": None}}}, "/resources/limits"),
        (POLICY | {"tokenSecret": "calls"}, "need mode serve"),
        (POLICY | {"userID": 0}, "/userID"),
        (POLICY | {"fsGroup": "65532"}, "/fsGroup"),
        (POLICY | LAKE | SPILL_VOLUME, "every file in the volume lake"),
    ],
)
def test_chart_refuses_bad_values(cluster, values, complaint):
    with pytest.raises(CommandError, match=complaint):
        render(cluster, values)


def pod_spec_in(manifest: str) -> Object:
    (workload,) = (o for o in yaml.safe_load_all(manifest) if o["kind"] in WORKLOADS)
    owner = workload["spec"].get("jobTemplate", workload)
    return dict(owner["spec"]["template"]["spec"])


def requested_storage(spec: Object) -> str | None:
    requests: dict[str, str] = container_of({"spec": spec})["resources"].get("requests", {})
    return requests.get("ephemeral-storage")


@pytest.mark.parametrize("shape", SHAPES)
def test_base_requests_its_spill_space_and_regroups_nothing(cluster: Namespace, shape: str) -> None:
    manifest = cluster.kubectl("kustomize", K8S / shape)
    spec = pod_spec_in(manifest)
    (spill,) = (volume for volume in spec["volumes"] if volume["name"] == "maintainer-spill")
    assert requested_storage(spec) == spill["emptyDir"]["sizeLimit"]
    assert "fsGroup" not in manifest


@pytest.mark.parametrize(
    ("values", "storage", "group"),
    [
        (LAKE | {"spill": {"size": "5Gi"}}, "5Gi", None),
        ({"resources": {"requests": None}}, "20Gi", None),
        ({"resources": {"requests": {"ephemeral-storage": "1Gi"}}}, "1Gi", None),
        ({"resources": {"limits": {"ephemeral-storage": "1Gi"}}}, None, None),
        (SPILL_VOLUME, None, 65532),
        (SPILL_VOLUME | {"volumes": [{"name": "key", "secret": {}}]}, None, 65532),
        (SPILL_VOLUME | LAKE | {"fsGroup": 1000000}, None, 1000000),
        (SPILL_VOLUME | LAKE | {"fsGroup": "none"}, None, None),
    ],
)
def test_chart_requests_its_spill_space_and_regroups_no_lake_unasked(
    cluster: Namespace, values: Object, storage: str | None, group: int | None
) -> None:
    spec = pod_spec_in(render(cluster, POLICY | values))
    assert requested_storage(spec) == storage
    assert spec["securityContext"].get("fsGroup") == group


def test_chart_mounts_each_catalog_secret_whole_so_that_it_rotates(cluster):
    spec = pod_spec_in(render(cluster, POLICY | {"catalogSecrets": ["unity", "hive"]}))
    secrets = {v["name"]: v["secret"]["secretName"] for v in spec["volumes"] if "secret" in v}
    mounts = [m for m in spec["containers"][0]["volumeMounts"] if m["name"] in secrets]
    assert {secrets[m["name"]]: m["mountPath"] for m in mounts} == {
        "unity": "/var/run/secrets/maintainer/unity",
        "hive": "/var/run/secrets/maintainer/hive",
    }
    assert not any("subPath" in mount for mount in mounts)


@pytest.mark.parametrize("shape", ["serve", "sidecar"])
def test_chart_gives_serve_its_tokens_and_hooks(namespace, shape):
    values = {"tokenSecret": "calls", "pageTokenSecret": "pages", "notifySecret": "hooks"}
    namespace.apply(render(namespace, SHAPES[shape] | POLICY | values))
    pod = admitted_pod(namespace, shape)
    container = container_of(pod)
    secrets = {v["name"]: v.get("secret", {}).get("secretName") for v in pod["spec"]["volumes"]}
    files = {m["mountPath"] + "/token": secrets[m["name"]] for m in container["volumeMounts"]}
    flags = dict(arg.split("=") for arg in container["args"][1:])
    assert files[flags["--token-file"]] == "calls"
    assert files[flags["--page-token-file"]] == "pages"
    assert container["envFrom"] == [{"secretRef": {"name": "hooks"}}]


def test_the_monitor_gets_the_token_of_the_pages(cluster):
    manifest = cluster.helm("template", "m", K8S / "monitoring", values={"pageTokenSecret": "p"})
    (monitor,) = (o for o in yaml.safe_load_all(manifest) if o["kind"] == "PodMonitor")
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    assert endpoint["authorization"] == {"credentials": {"name": "p", "key": "token"}}


def test_runs_do_not_overlap_and_have_time_to_commit(cluster):
    base = cluster.kubectl("kustomize", K8S / "cronjob")
    for manifest in base, render(cluster, POLICY | {"cronjob": {"runMinutes": 20000}}):
        (cronjob,) = (o for o in yaml.safe_load_all(manifest) if o["kind"] == "CronJob")
        assert cronjob["spec"]["concurrencyPolicy"] == "Forbid"
        job = cronjob["spec"]["jobTemplate"]["spec"]
        flags = dict(arg.split("=") for arg in container_of(job["template"])["args"][1:])
        assert job["activeDeadlineSeconds"] == int(flags["--run-time"].removesuffix("m")) * 60 + 300


def test_component_adds_the_sidecar_only_where_asked(namespace, tmp_path):
    writer = yaml.safe_load((K8S / "sidecar/writer.yaml").read_text())
    del writer["spec"]["strategy"]
    writer["spec"]["template"]["spec"]["volumes"] = [{"name": "own", "emptyDir": {}}]
    objects = [writer | {"kind": "StatefulSet"}, writer | {"metadata": {"name": "other"}}]
    (tmp_path / "writers.yaml").write_text(yaml.safe_dump_all(objects))
    component = os.path.relpath(K8S / "components/sidecar", tmp_path)
    overlay = {"resources": ["writers.yaml"], "components": [component]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    namespace.kubectl("apply", "--kustomize", tmp_path)

    spec = until("a Pod", lambda: namespace.get("pods", "writer-0"))["spec"]
    assert [c["restartPolicy"] for c in spec["initContainers"]] == ["Always"]
    assert "own" in {volume["name"] for volume in spec["volumes"]}
    assert "initContainers" not in namespace.get("deployments", "other")["spec"]["template"]["spec"]
