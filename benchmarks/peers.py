"""What logscope is measured against."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from importlib.util import find_spec
from pathlib import Path

from measure import Cost, Trial, process

ON_LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "SPARK_SCALA_VERSION": "2.13"}

_POLARS = r"""
import sys, polars as pl
lines = pl.scan_csv(sys.argv[1], separator="\x01", has_header=False, quote_char=None, new_columns=["line"])
groups = []
if sys.argv[2] == "headers":
    header = r"^(?P<time>\S+ \S+) (?P<level>\w+) (?P<logger>[^:]+): (?P<line>.*)"
    lines, groups = lines.select(pl.col("line").str.extract_groups(header).alias("parts")).unnest("parts"), ["logger"]
pattern = r"Finished task \S+ in stage (?P<stage>\d+)\.\d+ \(TID (?P<task>\d+)\) in (?P<ms>\d+) ms"
tasks = lines.with_columns(pl.col("line").str.extract_groups(pattern)).unnest("line").drop_nulls()
print(tasks.group_by("stage", *groups).agg(pl.col("ms").cast(pl.Int64).sum()).collect())
"""
_JSON_LOOP = """
import json, sys
for line in open(sys.argv[1], "rb"):
    json.loads(line)
"""


def ripgrep(log: Path) -> Trial:
    return process("rg", "-c", r"Finished task .* in \d+ ms", log)


def polars(log: Path, *, with_headers: bool) -> Trial:
    """Extracts one pattern. `with_headers` first splits every line into its time, level, logger and message."""
    return process(sys.executable, "-c", _POLARS, log, "headers" if with_headers else "none")


def json_loop(log: Path) -> Trial:
    return process(sys.executable, "-c", _JSON_LOOP, log)


def import_pandas() -> Trial:
    return process(sys.executable, "-c", "import pandas")


def history_server(folder: Path) -> Trial:
    """From its start until it serves the stage list of the one application in the folder."""
    spark = find_spec("pyspark")
    assert spark
    command = [Path(str(spark.origin)).parent / "bin/spark-class", "org.apache.spark.deploy.history.HistoryServer"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def has_stages(url: str) -> bool:
        try:
            return any(json.load(opener.open(f"{url}/{app['id']}/stages")) for app in json.load(opener.open(url)))
        except OSError:
            return False

    def trial() -> Cost:
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        options = f"-Dspark.history.fs.logDirectory={folder.as_uri()} -Dspark.history.ui.port={port}"
        environment = os.environ | ON_LOOPBACK | {"SPARK_HISTORY_OPTS": options, "PYSPARK_PYTHON": sys.executable}
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                while not has_stages(f"http://127.0.0.1:{port}/api/v1/applications"):
                    if server.poll() is not None or time.perf_counter() - start > 300:
                        sys.exit("The History Server did not come up. It needs Java 17 or newer.")
                    time.sleep(0.1)
                return Cost(time.perf_counter() - start)
            finally:
                server.terminate()

    return trial
