"""Has a released Trawl fill a data directory, and packs it for the tests in upgrade.rs.

    make.py BINARY ARCHIVE

An archive is made once, and never again: it stands for what users have on their disks. It holds no path of the machine
that made it. Folders are named through /proc/self/cwd, and the API's address comes from the environment. Only the
Lake's catalogue has real paths: their beginning is cut off here, and the test puts its own folder in its place.
"""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

T0 = 1_718_150_400
HERE = "/proc/self/cwd"
SECRET = "not-a-real-secret"
STALLED = threading.Event()


def event(number: int) -> dict[str, int]:
    return {"time": T0 + number, "id": number, "status": 200 if number % 5 else 500}


class Api(BaseHTTPRequestHandler):
    """/recent has events 0 to 4. /paged has one a page, and never answers for the third."""

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        page = int(parse_qs(url.query).get("cursor", ["0"])[0])
        if page == 2:
            STALLED.set()
            threading.Event().wait()
        paged = {"items": [event(page)], "next": page + 1}
        body = paged if url.path == "/paged" else {"items": [event(number) for number in range(5)]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def collector(name: str, kind: str, conf: object, ruleset: str, tracking: object) -> dict[str, object]:
    return {
        "id": name,
        # The reaper must leave its jobs for as long as the tests run.
        "ttl": "36500d",
        "collector": {"type": kind, "conf": conf},
        "input": {"breakerRulesets": [ruleset], "sendToRoutes": False, "output": name},
        "schedule": {"run": {"stateTracking": tracking}},
    }


def api(name: str, tracking: object) -> dict[str, object]:
    conf = {
        "collectUrl": f"C.env.API + '/{name}'",
        "collectRequestParams": [
            {"name": "cursor", "value": "`${next}`"},
            {"name": "since", "value": "`${state.latestTime}`"},
        ],
        "collectRequestHeaders": [{"name": "x-key", "value": "C.Secret('key').value"}],
        "pagination": {"type": "response_body", "attribute": ["next"]},
    }
    return collector(name, "rest", conf, "items", tracking)


def first_version() -> list[object]:
    rule = {"name": "items", "condition": "true", "type": "json_array", "jsonArrayField": "items"}
    query = {"connectionId": "db", "query": "SELECT id FROM rows"}
    folders = [
        {"kind": "Destination", "id": name, "type": "filesystem", "destPath": f"{HERE}/out/{name}", "partitionExpr": ""}
        for name in ["files", "rows", "recent", "paged"]
    ]
    return [
        {"kind": "Secret", "id": "key", "value": SECRET},
        {"id": "items", "rules": [{**rule, "jsonExtractAll": True}]},
        collector("files", "filesystem", {"path": f"{HERE}/in"}, "Cribl", {"enabled": True}),
        {"id": "db", "databaseType": "sqlite", "connectionString": f"{HERE}/rows.db"},
        collector("rows", "database", query, "Cribl", {"enabled": True, "trackingColumn": "id"}),
        api("recent", {"enabled": True, "dedupe": {"window": "1h", "key": "id"}}),
        api("paged", {"enabled": True}),
        *folders,
    ]


def lake(form: str) -> list[object]:
    return [
        {"kind": "Dataset", "id": form, "format": form, "storageLocationId": "here"},
        {"kind": "Destination", "id": f"to-{form}", "type": "lake", "dataset": form},
        {"id": f"replay-{form}", "collector": {"type": "lake", "conf": {"dataset": form}}},
    ]


def sql(file: str, statements: str) -> None:
    with closing(sqlite3.connect(file)) as database:
        database.executescript(statements)


def fill(binary: Path, url: str) -> None:
    env = {"TRAWL_DATA_DIR": "data", "TRAWL_EXPOSE_ENV": "API", "API": url, "AWS_EC2_METADATA_DISABLED": "true"}

    def trawl(*args: str) -> None:
        subprocess.run([binary, *args], env=env, check=True)

    def apply(name: str, objects: list[object]) -> None:
        Path(name).write_text(json.dumps(objects))
        trawl("apply", name)

    Path("in").mkdir()
    for name, numbers in [("whole.log", range(5)), ("growing.log", range(5, 10))]:
        Path("in", name).write_text("".join(json.dumps(event(number)) + "\n" for number in numbers))
        os.utime(Path("in", name), (T0 + 60, T0 + 60))
    apply("first.json", first_version())
    location = {"kind": "StorageLocation", "id": "here", "url": f"{HERE}/lake"}
    apply("second.json", [location, *lake("json"), *lake("parquet")])
    trawl("token", "create", "nightly")
    sql("rows.db", "CREATE TABLE rows (id INTEGER); INSERT INTO rows VALUES (0), (1), (2)")
    for name in ["files", "rows", "recent"]:
        trawl("run", "--collector", name)
    sql("rows.db", "INSERT INTO rows VALUES (3)")
    for form in ["json", "parquet"]:
        trawl("run", "--collector", "files", "--no-state", "--output", f"to-{form}")
    with subprocess.Popen([binary, "run", "--collector", "paged"], env=env) as interrupted:
        STALLED.wait()
        # The third page is asked for before the second has been processed.
        threading.Event().wait(1)
        interrupted.send_signal(signal.SIGTERM)
    cut = f"SET root = substr(root, {len(os.getcwd()) + 1})"
    updates = "".join(f"UPDATE lake_{table} {cut};" for table in ["files", "columns", "datasets"])
    sql("data/private/trawl.db", f"{updates} VACUUM")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main() -> None:
    binary, archive = (Path(arg).resolve() for arg in sys.argv[1:])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "x:gz") as packed:
        os.chdir(folder)
        fill(binary, f"http://127.0.0.1:{server.server_port}")
        for name in ["data", "in", "out", "lake", "rows.db"]:
            packed.add(name, filter=anonymous)


if __name__ == "__main__":
    main()
