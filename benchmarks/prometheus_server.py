"""Real servers on loopback, for the tests and the benchmark. `.ci/prometheus` fetches them."""

import json
import socket
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def get(url: str, posted: bytes | None = None) -> str:
    with build_opener(ProxyHandler({})).open(url, posted, timeout=60) as answer:
        return answer.read().decode()


def wait_for(condition, seconds: float = 60):
    """The first true result of `condition()`, which may fail to connect until then."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"still waiting after {seconds} s")


def sample_lines(name: str, labels: dict[str, str], times, values) -> str:
    """One series as OpenMetrics, without its NaN values. JSON escapes a label in the same way."""
    pairs = ",".join(f"{key}={json.dumps(x, ensure_ascii=False)}" for key, x in labels.items())
    samples = zip(times.tolist(), values.tolist(), strict=True)
    return "".join(f"{name}{{{pairs}}} {x} {at}\n" for at, x in samples if x == x)


class Server:
    """Prometheus 2, with its data in `folder`. It runs inside a `with` block, and may be killed."""

    program, tool = "prometheus", "promtool"

    def __init__(self, folder: Path, config: dict | None = None, flags: Iterable[str] = ()):
        self.folder, self.flags, self.port = folder, list(flags), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "prometheus.yml").write_text(json.dumps(config or {}))

    def load(self, series: Iterable[str]) -> None:
        path = self.folder / "samples.om"
        with path.open("w") as file:
            file.writelines(series)
            file.write("# EOF\n")
        self.backfill(path)

    def backfill(self, path: Path) -> None:
        command = [self.tool, "tsdb", "create-blocks-from", "openmetrics", "--quiet"]
        command += ["--max-block-duration=2000h", path, self.folder / "data"]
        subprocess.run(command, check=True)

    def settings(self) -> list[str]:
        return [
            f"--config.file={self.folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            "--storage.tsdb.retention.time=50y",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]

    def start(self) -> None:
        command = [self.program, *self.settings(), *self.flags]
        with (self.folder / "prometheus.log").open("a") as log:
            self.process = subprocess.Popen(command, stderr=log)
        try:
            wait_for(lambda: get(f"{self.url}/-/ready"))
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def query(self, expression: str, at: float | None = None) -> list[dict]:
        parameters = urlencode({"query": expression, "time": at or time.time()})
        return json.loads(get(f"{self.url}/api/v1/query?{parameters}"))["data"]["result"]

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_) -> None:
        self.kill()


class Prometheus3(Server):
    program, tool = "prometheus3", "promtool3"


class VictoriaMetrics(Server):
    """It takes history over HTTP, so a backfill waits until it has started."""

    program = tool = "victoria-metrics"
    waiting: tuple[Path, ...] = ()

    def backfill(self, path: Path) -> None:
        self.waiting += (path,)

    def settings(self) -> list[str]:
        return [
            f"-promscrape.config={self.folder / 'prometheus.yml'}",
            f"-storageDataPath={self.folder / 'data'}",
            "-retentionPeriod=50y",
            f"-httpListenAddr=127.0.0.1:{self.port}",
        ]

    def start(self) -> None:
        super().start()
        try:
            for path in self.waiting:
                get(f"{self.url}/api/v1/import/prometheus", path.read_bytes())
            get(f"{self.url}/internal/force_flush")
        except BaseException:
            self.kill()
            raise
        self.waiting = ()
