"""Runs a command beside two Hadoop clusters. `.ci/hadoop` calls this.

Each has HDFS with two namenodes, and a Hive Metastore. PLAIN believes a user's name. SECURE
takes only Kerberos, and serves WebHDFS over TLS. A JVM can hold only one of the two kinds.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa
from deltalake import write_deltalake

from harness import kdc
from harness.servers import HOST, _started, free_ports, http

PROTECTIONS = ("auth", "auth-int", "auth-conf")

_PORTS = ("nn1", "nn2", "nn1.http", "nn2.http", "controls", "hive", *PROTECTIONS)
_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms512m", "-Xmx1g"]
_START_SECONDS = 400
_PASSWORD = "dummy-password"

_LOGGING = """
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
"""


@dataclass(frozen=True)
class Cluster:
    folder: Path
    ports: dict[str, str]
    secure: bool

    @classmethod
    def running(cls, name: str) -> "Cluster":
        """Returns PLAIN or SECURE."""
        folder = os.environ.get(f"TEST_HADOOP_{name}")
        assert folder, f"TEST_HADOOP_{name} is not set: run this through .ci/hadoop"
        ports = json.loads(Path(folder, "ports.json").read_text())
        return cls(Path(folder), ports, name == "SECURE")

    @property
    def endpoint(self) -> str:
        """Lists the namenodes as a policy does."""
        start = "https://localhost" if self.secure else f"http://{HOST}"
        return ",".join(f"{start}:{self.ports[name + '.http']}" for name in ("nn1", "nn2"))

    def metastore(self, port: str) -> str:
        """The port is `hive` on the plain cluster, and one of PROTECTIONS on the secure one."""
        return f"thrift://localhost:{self.ports[port]}"

    def add_small_table(self, folder: Path) -> None:
        """Makes default.NAME at hdfs://lake/NAME, with three files, for the user `maintainer`."""
        for i in range(3):
            write_deltalake(folder, pa.table({"id": [i]}), mode="append")
        self.control(f"add-table?{folder}")

    def download(self, path: str, folder: Path) -> Path:
        """Copies a folder of the plain cluster, through WebHDFS."""
        namenode = self.endpoint.split(",")[int(self.control("active"))]
        url = f"{namenode}/webhdfs/v1/{path}"
        listing = json.loads(http("GET", f"{url}?op=LISTSTATUS&user.name=maintainer"))
        for entry in listing["FileStatuses"]["FileStatus"]:
            name = entry["pathSuffix"]
            if entry["type"] == "DIRECTORY":
                (folder / name).mkdir()
                self.download(f"{path}/{name}", folder / name)
            else:
                content = http("GET", f"{url}/{name}?op=OPEN&user.name=maintainer")
                (folder / name).write_bytes(content)
        return folder

    def control(self, action: str) -> str:
        """Has Servers.java do something, such as fail-over."""
        return http("POST", f"http://{HOST}:{self.ports['controls']}/{action}").decode()

    def client_settings(self) -> dict[str, str]:
        """Tells Hadoop's client where hdfs://lake is."""
        provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
        return {
            "dfs.nameservices": "lake",
            "dfs.ha.namenodes.lake": "nn1,nn2",
            "dfs.namenode.rpc-address.lake.nn1": f"{HOST}:{self.ports['nn1']}",
            "dfs.namenode.rpc-address.lake.nn2": f"{HOST}:{self.ports['nn2']}",
            "dfs.client.failover.proxy.provider.lake": provider,
            "dfs.replication": "1",
            # A file's close waits this long for the datanode's report.
            "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": "10",
            "dfs.client.block.write.locateFollowingBlock.retries": "12",
        }


def _write_settings(path: Path, settings: dict[str, str]) -> None:
    lines = [
        f"<property><name>{name}</name><value>{escape(value)}</value></property>"
        for name, value in settings.items()
    ]
    path.write_text("\n".join(["<configuration>", *lines, "</configuration>"]))


def _secure_settings(cluster: Cluster) -> dict[str, str]:
    keytab = str(cluster.folder / "services.keytab")
    settings = {
        "hadoop.security.authentication": "kerberos",
        "hadoop.http.authentication.type": "kerberos",
        "hadoop.http.authentication.kerberos.principal": kdc.service("HTTP"),
        "hadoop.http.authentication.kerberos.keytab": keytab,
        "dfs.web.authentication.kerberos.principal": kdc.service("HTTP"),
        "dfs.web.authentication.kerberos.keytab": keytab,
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "authentication",
        "dfs.http.policy": "HTTPS_ONLY",
        "dfs.datanode.https.address": f"{HOST}:0",
        "hive.metastore.kerberos.principal": kdc.service("hive"),
        "hive.metastore.kerberos.keytab.file": keytab,
    }
    # A JVM has one login, so HDFS shares the metastore's.
    for node in ("namenode", "datanode"):
        settings[f"dfs.{node}.kerberos.principal"] = kdc.service("hive")
        settings[f"dfs.{node}.keytab.file"] = keytab
    for name in ("nn1", "nn2"):
        port = cluster.ports[name + ".http"]
        settings[f"dfs.namenode.https-address.lake.{name}"] = f"{HOST}:{port}"
    return settings


def _make_certificate(folder: Path) -> None:
    """Writes certificate.pem, and gives its key to the servers."""
    store = str(folder / "keys.p12")
    keytool = ["keytool", "-keystore", store, "-storepass", _PASSWORD, "-alias", "server"]
    subject = ["-dname", "CN=localhost", "-ext", f"SAN=dns:localhost,ip:{HOST}"]
    for step in (
        ["-genkeypair", "-keyalg", "EC", *subject],
        ["-exportcert", "-rfc", "-file", str(folder / "certificate.pem")],
    ):
        subprocess.run([*keytool, *step], check=True, capture_output=True)
    settings = {
        "ssl.server.keystore.location": store,
        "ssl.server.keystore.password": _PASSWORD,
        "ssl.server.keystore.keypassword": _PASSWORD,
    }
    _write_settings(folder / "ssl-server.xml", settings)


def _configure(cluster: Cluster) -> None:
    settings = cluster.client_settings() | {
        "hdfs.minidfs.basedir": str(cluster.folder / "hdfs"),
        "hadoop.tmp.dir": str(cluster.folder / "tmp"),
        # Small pages make every listing follow them.
        "dfs.ls.limit": "7",
        "dfs.ha.standby.checkpoints": "false",
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        # Locks fail with the default pool among Spark's jars.
        "datanucleus.connectionPoolingType": "DBCP",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.warehouse.dir": "hdfs://lake/warehouse",
    }
    if cluster.secure:
        settings |= _secure_settings(cluster)
        _make_certificate(cluster.folder)
    # Each of these files outranks another set of defaults.
    for name in ("core", "hdfs", "hive"):
        _write_settings(cluster.folder / f"{name}-site.xml", settings)
    (cluster.folder / "log4j2.properties").write_text(_LOGGING)
    (cluster.folder / "ports.json").write_text(json.dumps(cluster.ports))


def _java(cluster: Cluster, class_path: str) -> list[str]:
    return [
        "java",
        *_JVM,
        f"-Djava.security.krb5.conf={os.environ['KRB5_CONFIG']}",
        f"-Djava.io.tmpdir={cluster.folder}",
        *(f"-Dport.{name}={port}" for name, port in cluster.ports.items()),
        *("-cp", f"{cluster.folder}:{class_path}", "Servers"),
    ]


def main(command: list[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    ports = iter(free_ports(2 * len(_PORTS) + 1))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        clusters = []
        for name in ("PLAIN", "SECURE"):
            (scratch / name).mkdir()
            os.environ[f"TEST_HADOOP_{name}"] = str(scratch / name)
            own_ports = {port: next(ports) for port in _PORTS}
            clusters.append(Cluster(scratch / name, own_ports, name == "SECURE"))
        plain, secure = clusters
        os.environ["TEST_HDFS_URL"] = plain.endpoint

        kdc.create_realm(secure.folder, next(ports))
        stack.enter_context(_started(["krb5kdc", "-n"], scratch / "kdc.log"))

        class_path = f"{scratch}:{files('pyspark') / 'jars'}/*:{os.environ['HADOOP_JARS']}/*"
        source = Path(__file__).resolve().parents[1] / "hadoop" / "Servers.java"
        javac = ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-nowarn", "-cp", class_path]
        subprocess.run([*javac, "-d", scratch, source], check=True)
        starting = []
        for cluster in clusters:
            _configure(cluster)
            log = cluster.folder / "hadoop.log"
            process = stack.enter_context(_started(_java(cluster, class_path), log))
            starting.append((cluster, process, log))
        for cluster, process, log in starting:
            _wait(cluster, process, log)
        return subprocess.run(command, check=False).returncode


def _wait(cluster: Cluster, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            cluster.control("active")
            return
        time.sleep(0.2)
    sys.exit(f"{cluster.folder.name} did not start:\n{log.read_text()[-6000:]}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
