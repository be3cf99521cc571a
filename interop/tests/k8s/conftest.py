import os
import uuid

import pytest

from harness.cluster import control_plane, output
from harness.deploy import ROOT, Installer
from harness.image import Image
from harness.kubelet import Kubelet
from harness.remote import MinIO


@pytest.fixture(scope="session")
def version():
    return "1.2.3-test"


@pytest.fixture(scope="session")
def dist(tmp_path_factory, version):
    """A release for this machine alone, from the build cache, unless MAINTAINER_DIST has one."""
    if given := os.environ.get("MAINTAINER_DIST"):
        return ROOT / given
    folder = tmp_path_factory.mktemp("dist")
    platform = "/".join(output("go", "env", "GOOS", "GOARCH").split())
    flags = (f"-version={version}", f"-out={folder}", f"-platforms={platform}", "-trimpath=false")
    output("go", "run", "-C", ROOT / "release", ".", *flags)
    return folder


@pytest.fixture(scope="session")
def image(dist, version, tmp_path_factory):
    return Image.unpack(dist / f"maintainer_{version}_image.tar", tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as default:
        yield default


@pytest.fixture
def namespace(cluster):
    return cluster.restricted(f"test-{uuid.uuid4().hex[:8]}")


@pytest.fixture
def kubelet(namespace, image, tmp_path_factory):
    kubelet = Kubelet(namespace, image, tmp_path_factory.mktemp("pods"))
    yield kubelet
    kubelet.close()


@pytest.fixture
def installer(tool, namespace, maintainer, tmp_path):
    """Most tests take one tool, since test_manifests.py shows that both make the same."""
    installer = Installer(namespace, tool, tmp_path)
    installer.store_credentials(MinIO(maintainer).variables)
    return installer


@pytest.fixture
def messy(maintainer):
    """Makes a table on MinIO with five files in each of two partitions."""

    def make():
        table = MinIO(maintainer)
        for first in range(0, 20, 4):
            table.append(range(first, first + 4))
        return table

    return make
