"""A stand-in for Google Cloud Storage: SeaweedFS, behind a proxy that takes Google's headers.

Google's XML API is that of S3, with bearer tokens and conditions of its own. The emulators of
Google's storage lack its multipart uploads.
"""

import base64
import json
from urllib.parse import parse_qsl, quote, unquote, urlencode

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cluster import proxy, seaweed

TOKEN = "ya29.hunter2-of-the-tests-at-google"
EMAIL = "jobs@tests.example"
REFUSAL = b"<Error><Code>AuthenticationRequired</Code><Message>Invalid token.</Message></Error>"


def is_known(authorization):
    """Whether it is the tests' token, or one that their service account has made."""
    match authorization.removeprefix("Bearer ").split("."):
        case [_, claims, _]:
            return json.loads(base64.urlsafe_b64decode(claims + "=="))["iss"] == EMAIL
        case _:
            return authorization == f"Bearer {TOKEN}"


class Handler(proxy.Handler):
    def forward(self, body):
        if not is_known(self.headers.get("Authorization", "")):
            return 401, [("Content-Length", len(REFUSAL))], REFUSAL
        kept = ["Host", "Range", "If-Match", "Content-Length"]
        headers = {name: self.headers[name] for name in kept if name in self.headers}
        if self.headers["x-goog-if-generation-match"] == "0":
            headers["If-None-Match"] = "*"
        path, mark, query = self.path.partition("?")
        # S3 signs a path and a query only in its own escaping.
        self.path = quote(unquote(path)) + mark + urlencode(parse_qsl(query, True), quote_via=quote)
        request = AWSRequest(self.command, f"http://{headers['Host']}{self.path}", headers, body)
        S3SigV4Auth(Credentials(seaweed.KEY, seaweed.SECRET), "s3", "us-east-1").add_auth(request)
        self.headers = dict(request.headers)
        return super().forward(body)


class Prefix(seaweed.Prefix):
    def path(self, name):
        return super().path(name).replace("s3://", "gs://", 1)
