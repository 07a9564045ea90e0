"""What SeaweedFS's catalog lacks: commits one at a time, tokens, short pages, vended keys."""

import json
import re
import threading
import time
import urllib.parse
import uuid

from servers import Proxy, Reply, Request

CLIENT_ID = "robot"
CLIENT_SECRET = "p&ss=w0rd"
PREFIX = "lake"


def is_commit(request):
    return request.method == "POST" and re.search(r"/tables/[^/]+$", request.path) is not None


def refusal(status, message):
    return Reply.of(status, {"error": {"code": status, "type": "Refused", "message": message}})


class RestGateway(Proxy):
    def __init__(self, upstream):
        super().__init__(upstream)
        self.handle = self.serve
        self.lock = threading.Lock()
        self.tokens = None  # Or the set of those that are valid.
        self.vend = dict  # Gives what to add to each table that is handed out.

    def serve(self, request):
        if request.path == "/v1/oauth/tokens":
            return self.sign_in(dict(urllib.parse.parse_qsl(request.body.decode())))
        token = request.headers.pop("authorization", "").removeprefix("Bearer ")
        if self.tokens is not None and token not in self.tokens:
            return refusal(401, f"unknown token {token}")
        if request.path == "/v1/config":
            return Reply.of(200, {"defaults": {}, "overrides": {"prefix": PREFIX}})
        if not request.path.startswith(f"/v1/{PREFIX}/"):
            return refusal(400, "the prefix is missing")

        target = request.target.replace(f"/{PREFIX}/", "/", 1)
        if "pageToken" in request.query:
            target += "&pageSize=2"
        with self.lock:
            reply = self.forward(Request(request.method, target, request.headers, request.body))
        if reply.status == 200 and b'"metadata"' in reply.body and not is_commit(request):
            return Reply.of(200, {**json.loads(reply.body), **self.vend()})
        return reply

    def sign_in(self, form):
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return Reply.of(401, {"error": "invalid_client", "error_description": repr(form)})
        token = uuid.uuid4().hex
        self.tokens.add(token)
        return Reply.of(200, {"access_token": token, "token_type": "bearer", "expires_in": 3600})


def temporary_keys(s3, seconds_valid=900):
    """Real session keys from MinIO, as the properties that a catalog vends."""
    granted = s3.connect("sts").assume_role(
        RoleArn="arn:minio:iam:::role/table", RoleSessionName="table", DurationSeconds=900
    )["Credentials"]
    return {
        "s3.access-key-id": granted["AccessKeyId"],
        "s3.secret-access-key": granted["SecretAccessKey"],
        "s3.session-token": granted["SessionToken"],
        "s3.session-token-expires-at-ms": str(int((time.time() + seconds_valid) * 1000)),
    }
