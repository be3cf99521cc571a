"""The Deployment and the sidecar, run by the stand-in kubelet. delta-rs plays the writer."""

import re

import pytest

from harness.cluster import until

# Of the budget, this much is the binary's own, and not the collector's.
PROGRAM_BYTES = 40 * 2**20
# The collector counts this much that takes no memory.
BALLAST_BYTES = 32 * 2**20


def policy(*tables):
    defaults = {"commit": "conditional", "schedule": "@every 1s"}
    return {"defaults": defaults, "tables": [{"path": table.uri} for table in tables]}


def gauge(pod, name):
    return float(re.search(rf"^{name} (\S+)$", pod.get("/metrics"), re.MULTILINE)[1])


@pytest.mark.parametrize(("tool", "shape"), [("helm", "serve"), ("kustomize", "sidecar")])
def test_serves_reloads_and_stops(installer, namespace, kubelet, messy, shape):
    first, second = messy(), messy()
    installer.install(shape, policy(first))
    pod = kubelet.start_one()
    pod.pass_probes()
    until("the rollout", lambda: namespace.all("deployments")[0]["status"].get("readyReplicas"))

    assert gauge(pod, "go_gc_gomemlimit_bytes") == 1.5 * 2**30 - PROGRAM_BYTES + BALLAST_BYTES
    for first_id in range(20, 40, 4):
        first.append(range(first_id, first_id + 4))
    until("a compaction", lambda: len(first.live()) < 10)

    installer.install(shape, policy(first, second))
    pod.sync_volumes()
    until("the new policy", lambda: len(second.live()) == 2)
    assert not kubelet.pending(), "a new policy must not restart the writer"

    assert pod.terminate() == 0
    assert [row["id"] for row in first.rows()] == list(range(40))
    assert [row["id"] for row in second.rows()] == list(range(20))


@pytest.mark.parametrize("tool", ["kustomize"])
def test_budget_and_threads_follow_other_limits(installer, namespace, kubelet, messy):
    installer.install("serve", policy(messy()))
    limits = "--limits=cpu=2500m,memory=4Gi"
    namespace.kubectl("set", "resources", "deployment/maintainer", limits)
    changed = until("a Pod", lambda: [p for p in kubelet.pending() if "'4Gi'" in str(p["spec"])])
    pod = kubelet.start(changed[0])
    pod.pass_probes()
    assert gauge(pod, "go_gc_gomemlimit_bytes") == 3 * 2**30 - PROGRAM_BYTES + BALLAST_BYTES
    assert gauge(pod, "go_sched_gomaxprocs_threads") == 3
    (service,) = namespace.all("services")
    assert service["spec"]["selector"].items() <= changed[0]["metadata"]["labels"].items()
    assert pod.get("/api/tables", service["spec"]["ports"][0]["targetPort"])
