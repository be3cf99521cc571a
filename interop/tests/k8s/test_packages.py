"""Each way to install gives a binary that works outside the checkout."""

import json
import os
import shutil
import ssl
import struct
import tarfile

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness import log, rs
from harness.cluster import CommandError, output
from harness.deploy import ROOT
from harness.image import Container, Mount, Spec

MODULE = "github.com/maintainer/maintainer"
PT_INTERP = 3

# The zone needs the time zones that the binary carries.
POLICY = {"version": 1, "tables": [{"path": "table", "timezone": "Asia/Kolkata"}]}


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "work"
    for first in range(0, 12, 2):
        write_deltalake(folder / "table", pa.table({"id": [first, first + 1]}), mode="append")
    (folder / "policy.json").write_text(json.dumps(POLICY))
    return folder


def works(run, work, seen_as):
    assert json.loads(run("demo", "--output=json", "--log-level=error"))["tables"]
    run("run", f"--config={seen_as}/policy.json")
    assert len(log.live(work / "table")) == 1
    assert rs.ids(work / "table") == list(range(12))


def on_host(binary, work):
    return lambda *args: output(binary, *args, cwd=work, env={"TMPDIR": str(work)})


def is_static(binary):
    """Says whether a 64-bit ELF file names no loader."""
    data = binary.read_bytes()
    (start,), (size, count) = (
        struct.unpack_from("<Q", data, 32),
        struct.unpack_from("<HH", data, 54),
    )
    kinds = [struct.unpack_from("<I", data, start + n * size)[0] for n in range(count)]
    return PT_INTERP not in kinds


def test_checksums_cover_every_package(dist):
    checked = output("sha256sum", "--check", "SHA256SUMS", cwd=dist).splitlines()
    assert checked == sorted(f"{path.name}: OK" for path in dist.glob("maintainer_*"))


def test_archive(dist, version, work, tmp_path):
    platform = "_".join(output("go", "env", "GOOS", "GOARCH").split())
    with tarfile.open(dist / f"maintainer_{version}_{platform}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    run = on_host(tmp_path / "maintainer", work)
    assert is_static(tmp_path / "maintainer")
    assert not is_static(ROOT / shutil.which("sha256sum"))
    assert run("version").split() == ["maintainer", version]
    works(run, work, work)


def test_image(image, version, work, tmp_path_factory):
    def run(*args):
        mounts = [Mount(work, "/data"), Mount(tmp_path_factory.mktemp("tmp"), "/tmp")]
        container = Container(image, Spec(args, mounts=mounts), tmp_path_factory.mktemp("run"))
        assert container.wait() == 0, container.log()
        return container.log()

    assert run("version").split() == ["maintainer", version]
    works(run, work, "/data")


def test_image_suits_a_user_who_is_not_root(image):
    assert int(image.config["User"].split(":")[0]) > 0
    assert (image.rootfs / "maintainer").stat().st_mode & 0o7777 == 0o755
    assert (image.rootfs / "tmp").stat().st_mode & 0o7777 == 0o1777
    assert all(path.stat().st_mode & 0o004 for path in image.rootfs.rglob("*"))


def test_image_trusts_the_clouds(image):
    context = ssl.create_default_context(cafile=image.rootfs / "etc/ssl/certs/ca-certificates.crt")
    names = {value for cert in context.get_ca_certs() for ((_, value), *_) in cert["subject"]}
    assert {"Amazon Root CA 1", "DigiCert Global Root G2", "GTS Root R1"} <= names


def test_image_is_also_in_dockers_format(dist, version, image):
    source = f"docker-archive:{dist}/maintainer_{version}_image.tar:maintainer:{version}"
    assert json.loads(output("skopeo", "inspect", "--config", source))["config"] == image.config


def test_go_install_from_git(work, tmp_path):
    """This packs the last commit as a module, which forbids some file names and any replace."""
    commit = output("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    output("git", "init", "--bare", "--initial-branch=main", tmp_path / "git")
    output("git", "fetch", "--update-shallow", ROOT, "HEAD:main", cwd=tmp_path / "git")
    output("go", "mod", "download", cwd=ROOT)
    env = os.environ | {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{(tmp_path / 'git').as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": f"https://{MODULE}",
        "GIT_ALLOW_PROTOCOL": "file",
        "GOPRIVATE": MODULE,
        # Dependencies come from the module cache, where go.sum has vouched for them.
        "GOPROXY": f"file://{output('go', 'env', 'GOMODCACHE').strip()}/cache/download",
        "GOSUMDB": "off",
        "GOBIN": str(tmp_path),
        "CGO_ENABLED": "0",
    }
    output("go", "install", f"{MODULE}/cmd/maintainer@{commit}", cwd=work, env=env)
    run = on_host(tmp_path / "maintainer", work)
    assert not run("version").endswith("-dev\n")
    works(run, work, work)


@pytest.mark.parametrize("flag", ["-version=1.2", "-platforms=linux"])
def test_release_refuses_a_bad_flag(flag, tmp_path):
    with pytest.raises(CommandError, match=f"{flag.split('=')[0]}: .* is not like"):
        output("go", "run", "-C", ROOT / "release", ".", flag, f"-out={tmp_path}")
    assert not list(tmp_path.iterdir())
