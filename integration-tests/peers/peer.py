"""Does one benchmark job with another tool: peer.py TOOL JOB SOURCE FOLDER.

Prints the seconds that the job took, imports aside. `peer.py count FOLDER` prints the rows written there.
"""

import gzip
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
os.environ["DATA_WRITER__BUFFER_MAX_ITEMS"] = "50000"

Job = Callable[[str, Path], object]


def with_polars(job: str) -> Job:
    import polars

    def work(source: str, out: Path) -> object:
        files = sorted(Path(source).iterdir())
        if job == "archive":
            return polars.scan_lines(files).sink_csv(
                out / "all.gz",
                include_header=False,
                quote_style="never",
                compression="gzip",
                compression_level=2,
                maintain_order=False,
            )
        events = polars.scan_ndjson(files)
        if job == "parquet":
            return events.sink_parquet(out / "all.parquet", compression_level=1, maintain_order=False)
        errors = events.filter(polars.col("status") >= 500)
        return errors.sink_ndjson(out / "all.gz", compression="gzip", compression_level=2, maintain_order=False)

    return work


def with_duckdb(job: str) -> Job:
    import duckdb

    lines = "FORMAT csv, COMPRESSION gzip, HEADER false, DELIMITER '\x1f', QUOTE '', ESCAPE '', PER_THREAD_OUTPUT"
    query, options = {
        "replay": ("FROM read_ndjson_objects($files) WHERE CAST(json ->> 'status' AS INT) >= 500", lines),
        "archive": ("FROM read_ndjson_objects($files)", lines),
        "parquet": ("FROM read_ndjson($files)", "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"),
    }[job]

    def work(source: str, out: Path) -> object:
        database = duckdb.connect(config={"preserve_insertion_order": False, "autoinstall_known_extensions": False})
        target = out / ("all.parquet" if job == "parquet" else "parts")
        return database.execute(f"COPY ({query}) TO '{target}' ({options})", {"files": f"{source}/*"})

    return work


def with_dlt(_job: str) -> Job:
    import dlt
    from dlt.sources.rest_api import rest_api_source

    def work(url: str, out: Path) -> object:
        endpoint = {"path": "logs", "data_selector": "items", "paginator": {"type": "cursor", "cursor_path": "next"}}
        resource = {"name": "events", "endpoint": endpoint, "max_table_nesting": 0}
        pipeline = dlt.pipeline("bench", pipelines_dir=f"{out}-work", destination=dlt.destinations.filesystem(str(out)))
        return pipeline.run(rest_api_source({"client": {"base_url": url}, "resources": [resource]}))

    return work


def with_connectorx(_job: str) -> Job:
    import connectorx
    from pyarrow import parquet

    def work(url: str, out: Path) -> object:
        reader = connectorx.read_sql(url, "SELECT * FROM events", return_type="arrow_stream", batch_size=100_000)
        with parquet.ParquetWriter(out / "all.parquet", reader.schema, compression="zstd", compression_level=1) as file:
            return [file.write_batch(batch) for batch in reader]

    return work


def count(folder: Path) -> int:
    from pyarrow import parquet

    data = [path for path in folder.rglob("*") if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    rows = sum(parquet.read_metadata(path).num_rows for path in data if path.suffix == ".parquet")
    return int(rows + sum(gzip.decompress(path.read_bytes()).count(b"\n") for path in data if path.suffix == ".gz"))


def main(tool: str, *args: str) -> None:
    if tool == "count":
        print(count(Path(args[0])))
        return
    job, source, out = args
    work = {"polars": with_polars, "duckdb": with_duckdb, "dlt": with_dlt, "connectorx": with_connectorx}[tool](job)
    start = time.perf_counter()
    work(source, Path(out))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
