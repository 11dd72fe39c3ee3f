"""A loopback proxy in front of the S3 server, which notes each request and fails chosen ones."""

import re
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Fault(Enum):
    BUSY = auto()  # A 503, and the server never sees the request.
    HANG_UP = auto()  # No reply, and the server never sees the request.
    LOSE_REPLY = auto()  # No reply, though the server has acted.
    CUT_REPLY = auto()  # Half of the reply's body.
    STOP = auto()  # Hangs up on this request and all later ones.
    STALL = auto()  # No reply for as long as the client waits, and the server never sees it.


@dataclass
class Reply:
    """An answer that the proxy gives in the server's place."""

    status: int
    body: bytes
    headers: list = field(default_factory=list)

    @classmethod
    def error(cls, status, code, more=""):
        return cls(status, f"<Error><Code>{code}</Code>{more}</Error>".encode())


SLOW_DOWN = Reply.error(503, "SlowDown", "<Message>Reduce your request rate.</Message>")


@dataclass(frozen=True)
class Request:
    action: str  # list, head, get, put, delete, or a multipart begin, upload, complete or abort
    name: str  # The last part of the key.
    target: str
    range: str | None
    if_match: str | None
    region: str | None  # That it is signed for.
    length: int

    @classmethod
    def parse(cls, method, target, headers):
        url = urlsplit(target)
        query = parse_qs(url.query, keep_blank_values=True)
        if "uploadId" in query:
            action = {"PUT": "upload", "POST": "complete", "DELETE": "abort"}[method]
        else:
            marks = {"uploads": "begin", "list-type": "list", "delete": "delete"}
            action = next((marks[mark] for mark in marks if mark in query), method.lower())
        scope = re.search(r"/([^/]+)/s3/aws4_request", headers.get("Authorization", ""))
        name, length = unquote(url.path).rpartition("/")[2], int(headers.get("Content-Length", 0))
        conditions = headers["Range"], headers["If-Match"]
        return cls(action, name, target, *conditions, scope and scope[1], length)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client may be killed at any time.
            super().handle()

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        fault = self.server.judge(Request.parse(self.command, self.path, self.headers))
        fault = SLOW_DOWN if fault is Fault.BUSY else fault
        self.close_connection = isinstance(fault, Fault) or len(body) < length
        if isinstance(fault, Reply):
            headers = [*fault.headers, ("Content-Length", len(fault.body))]
            self.reply(fault.status, headers, fault.body)
        elif fault is Fault.STALL:
            self.rfile.read()
        elif fault not in (Fault.HANG_UP, Fault.STOP) and len(body) == length:
            status, headers, content = self.forward(body)
            if fault is not Fault.LOSE_REPLY:
                self.reply(status, headers, content[: len(content) // 2] if fault else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body):
        with closing(HTTPConnection("127.0.0.1", self.server.upstream)) as connection:
            # The Host header is signed, so it passes unchanged.
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            content = response.read()
        headers = [pair for pair in response.getheaders() if pair[0] != "Transfer-Encoding"]
        if response.getheader("Content-Length") is None:
            headers.append(("Content-Length", len(content)))
        return response.status, headers, content

    def reply(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)


class Proxy(ThreadingHTTPServer):
    """Set `rule` to a function that gives a request's `Fault` or `Reply`, or else None."""

    request_queue_size = 128

    def __init__(self, upstream, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.upstream, self.port = upstream, self.server_address[1]
        self.rule = lambda request: None
        self.requests, self.failed = [], []
        self.stopped = False
        self._lock = threading.Lock()

    def judge(self, request):
        with self._lock:
            fault = Fault.STOP if self.stopped else self.rule(request)
            self.stopped = fault is Fault.STOP
            self.requests.append(request)
            if fault:
                self.failed.append(request)
            return fault

    def fail(self, fault, action, name="", times=None):
        """Fails the requests of an action on names with this start: all, or the first few."""

        def rule(request):
            chosen = request.action == action and request.name.startswith(name)
            return fault if chosen and len(self.failed) != times else None

        self.rule = rule

    def seen(self, *actions):
        return [request for request in self.requests if request.action in actions]


@contextmanager
def relaying(upstream, tls=None, handler=Handler):
    with Proxy(upstream, handler) as proxy:
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
