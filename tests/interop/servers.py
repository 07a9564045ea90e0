"""MinIO and SeaweedFS on loopback, and a proxy that watches or spoils what is sent to them."""

import contextlib
import dataclasses
import http.client
import http.server
import itertools
import json
import os
import socket
import subprocess
import threading
import time
import urllib.parse
import urllib.request

import boto3
import botocore.config

ACCESS_KEY = "esker-test"
SECRET_KEY = "esker-test-secret"
REGION = "us-east-1"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@contextlib.contextmanager
def running(command, folder, ready, env=None):
    """Runs a server until the block ends. `ready` raises until it serves."""
    log = folder / "server.log"
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **(env or {})}
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=folder, env=env)
    try:
        deadline = time.monotonic() + 120
        while True:
            try:
                ready()
                break
            except OSError:
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


def fetch(url, body=None, method=None, headers=None):
    request = urllib.request.Request(url, body, headers or {}, method=method)
    with urllib.request.urlopen(request, timeout=30) as reply:
        return reply.read()


class S3:
    """A server, and how each client is told about it."""

    def __init__(self, url):
        self.url = url
        self.numbers = itertools.count()
        self.client = self.connect("s3")

    def connect(self, service):
        return boto3.client(
            service,
            endpoint_url=self.url,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            region_name=REGION,
            config=botocore.config.Config(request_checksum_calculation="when_required"),
        )

    def new_bucket(self):
        name = f"bucket{next(self.numbers)}"
        self.client.create_bucket(Bucket=name)
        return name

    def keys(self, bucket, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def env(self, through=None):
        """For Esker and delta-rs."""
        return {
            "AWS_ENDPOINT_URL": (through or self).url,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_SESSION_TOKEN": "",
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def properties(self):
        """For PyIceberg."""
        return {
            "s3.endpoint": self.url,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
            "s3.region": REGION,
        }


@contextlib.contextmanager
def minio(folder):
    port, console = free_ports(2)
    url = f"http://127.0.0.1:{port}"
    command = ["minio", "server", folder / "data", "--address", f"127.0.0.1:{port}"]
    command += ["--console-address", f"127.0.0.1:{console}"]
    env = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_CI_CD": "on",
    }
    with running(command, folder, lambda: fetch(f"{url}/minio/health/cluster"), env):
        yield S3(url)


@contextlib.contextmanager
def seaweedfs(folder):
    """Yields its S3 and the address of its REST catalog, which serves the bucket `warehouse`."""
    parts = ["master", "volume", "filer", "s3"]
    flags = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")] + ["s3.port.iceberg"]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    users = [{"name": "admin", "credentials": keys}, {"name": "anonymous"}]
    users = [{**user, "actions": ["Admin"]} for user in users]
    (folder / "users.json").write_text(json.dumps({"identities": users}))
    command += [f"-s3.config={folder / 'users.json'}"]
    command += [f"-{flag}={port}" for flag, port in ports.items()]
    catalog = f"http://127.0.0.1:{ports['s3.port.iceberg']}"
    with running(command, folder, lambda: fetch(f"{catalog}/v1/config")):
        master = f"127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        subprocess.run(
            ["weed", "shell", f"-master={master}"],
            input=b"s3tables.bucket -create -name warehouse -account 000000000000\n",
            env={"PATH": os.environ["PATH"], "HOME": str(folder)},
            capture_output=True,
            check=True,
            timeout=60,
        )
        yield S3(f"http://127.0.0.1:{ports['s3.port']}"), catalog


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urllib.parse.unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


@dataclasses.dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = dataclasses.field(default_factory=dict)
    cut_short: bool = False

    @classmethod
    def of(cls, status, document):
        return cls(status, json.dumps(document).encode(), {"content-type": "application/json"})


class Proxy(http.server.ThreadingHTTPServer):
    """Answers with `handle(request)`: a Reply, or None to hang up. `forward` asks the server."""

    request_queue_size = 256

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream = urllib.parse.urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.handle = self.forward
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def forward(self, request):
        with contextlib.closing(http.client.HTTPConnection(self.upstream, timeout=60)) as server:
            server.request(request.method, request.target, request.body or None, request.headers)
            reply = server.getresponse()
            headers = {name.lower(): value for name, value in reply.getheaders()}
            for name in ("transfer-encoding", "connection"):
                headers.pop(name, None)
            return Reply(reply.status, reply.read(), headers)


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, self.path, headers, body)
        self.server.requests.append(request)
        reply = self.server.handle(request)
        self.close_connection = reply is None or reply.cut_short
        if reply is None:
            return
        headers = dict(reply.headers)
        if self.command != "HEAD" or "content-length" not in headers:
            headers["content-length"] = len(reply.body)
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(reply.body[: len(reply.body) // (2 if reply.cut_short else 1)])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *ignored):
        pass
