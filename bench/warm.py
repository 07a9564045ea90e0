"""The first query after optimize, on S3 with 20 ms added to each request: warm against cold."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "interop"))

from servers import S3, Proxy, Reply, Request, minio  # noqa: E402

DELAY_SECONDS = 0.020
TARGET = 5.0
DAYS = 3
TENANTS = 20
NOW = "2026-03-04T00:00:00Z"
QUERY = ("--where", "at >= '2026-03-03' and status >= 500", "--columns", "at,tenant,millis")
LAYOUTS = {"day and tenant": ["tenant"], "day": []}


def esker(env: dict[str, str], *args: object) -> dict:
    command = [ROOT / "build" / "bin" / "esker", *map(str, args), "--json"]
    done = subprocess.run(command, env={**os.environ, **env}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def requests_log(rows: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    offsets = random.integers(0, DAYS * 86_400_000_000, rows).astype("timedelta64[us]")
    return pa.table(
        {
            "at": pa.array(np.datetime64("2026-03-01") + offsets, pa.timestamp("us", "UTC")),
            "tenant": random.integers(0, TENANTS, rows),
            "user": random.integers(0, 100_000, rows),
            "status": random.choice([200, 404, 500], rows, p=[0.95, 0.04, 0.01]),
            "millis": random.exponential(80, rows).round(1),
        }
    )


def first_query(
    s3: S3, slow: Proxy, also_by: list[str], rows: int, warm: bool, folder: Path
) -> tuple[float, int, int]:
    """Optimizes a new table with a new cache. Gives the query's seconds, requests and rows."""
    table = f"s3://{s3.new_bucket()}/t"
    plan = folder / "plan.json"
    partition = {"field": "at", **({"also_by": also_by} if also_by else {})}
    plan.write_text(json.dumps({"partition": partition, "lookup": ["user"]}))
    for seed in range(2):
        pq.write_table(requests_log(rows // 2, seed), folder / "in.parquet")
        esker(s3.env(), "export", folder / "in.parquet", "--to", table, "--plan", plan)
    cache = ("--cache", folder / "cache")
    esker(s3.env(), "optimize", table, *cache, "--now", NOW, *([] if warm else ["--no-warm"]))

    slow.requests.clear()
    started = time.perf_counter()
    report = esker(s3.env(slow), "scan", table, *cache, *QUERY, "--output", folder / "out.arrow")
    return time.perf_counter() - started, len(slow.requests), report["rows"]


def measure(s3: S3, slow: Proxy, layout: str, rows: int, runs: int) -> dict:
    result: dict = {"layout": layout}
    matches = set()
    for name in ("cold", "warm"):
        samples = []
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                seconds, result[f"{name}_requests"], found = first_query(
                    s3, slow, LAYOUTS[layout], rows, name == "warm", Path(folder)
                )
            samples.append(seconds)
            matches.add(found)
        result[f"{name}_seconds"] = statistics.median(samples)
    if len(matches) != 1 or 0 in matches:
        raise RuntimeError(f"the query gave {matches} rows")
    result["ratio"] = result["cold_seconds"] / result["warm_seconds"]
    return result


def main(rows: int = 3_000_000, runs: int = 3) -> list[dict]:
    """Prints and returns one result for each layout."""
    results = []
    with tempfile.TemporaryDirectory() as data, minio(Path(data)) as s3, Proxy(s3.url) as slow:

        def delay(request: Request) -> Reply:
            time.sleep(DELAY_SECONDS)
            return slow.forward(request)

        slow.handle = delay
        for layout in LAYOUTS:
            result = measure(s3, slow, layout, rows, runs)
            results.append(result)
            print(
                "partitioned by {layout}: cold {cold_seconds:.3f} s ({cold_requests} requests), "
                "warm {warm_seconds:.3f} s ({warm_requests} requests): {ratio:.1f}x".format(
                    **result
                ),
                f"(target {TARGET:.0f}x: {'met' if result['ratio'] >= TARGET else 'MISSED'})",
            )
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
