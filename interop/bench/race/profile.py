"""Makes the profile by which the compiler optimises maintainer.

Run it as `python -m bench.race.profile`, after the inner loops have changed.
"""

import gzip
import os
import subprocess
import tempfile
from pathlib import Path

from bench.race import options, workloads
from bench.race.engines import Ours

ROOT = Path(__file__).resolve().parents[3]
PROFILE = ROOT / "cmd" / "maintainer" / "default.pgo"


def go(*args: str | Path) -> None:
    subprocess.run(["go", *args], cwd=ROOT, check=True)


def main() -> None:
    args = options.parser(__doc__).parse_args()
    sources = [(workload, workload.source(args.scale)) for workload in workloads.SEEDED]
    if args.prepare:
        return
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "maintainer"
        profiles: list[Path] = []
        go("build", "-trimpath", "-o", binary, "./interop/bench/profiled")
        for workload, source in sources * args.runs:
            profiles.append(Path(folder) / f"{len(profiles)}.prof")
            os.environ["CPU_PROFILE"] = str(profiles[-1])
            workloads.attempt(Ours(binary), source, workload.job)
        go("tool", "pprof", "-proto", f"-output={PROFILE}", *profiles)
    # It names the binary's folder. A name of the same length leaves the rest in place.
    name, data = bytes(binary), gzip.decompress(PROFILE.read_bytes())
    PROFILE.write_bytes(gzip.compress(data.replace(name, b"maintainer".ljust(len(name))), mtime=0))


if __name__ == "__main__":
    main()
