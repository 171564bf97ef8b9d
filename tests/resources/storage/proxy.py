"""Stands before the real S3 server, to count its traffic and to make it misbehave."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.s3_kit import ACCESS_KEY, SECRET_KEY

FRAMING = ("Content-Length", "Transfer-Encoding")


def signed_anew(method, path, headers, body):
    request = AWSRequest(method, f"http://{headers['Host']}{path}", headers, body)
    S3SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", "us-east-1").add_auth(request)
    return dict(request.headers)


@contextmanager
def proxy(s3_server, monkeypatch, fault=lambda method, path: None, drop_headers=(), refuse=None):
    """Yields the traffic, as (method, path, bytes)s.

    `fault` may answer a request with "busy", "cut off" or "answer lost". `refuse` plays another store's
    habits: given the method and the headers, it may return an error's status.
    """
    traffic = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            trouble = fault(self.command, self.path)
            if trouble == "busy":
                return self.answer(503, [("Content-Length", "0")], b"")
            if status := refuse and refuse(self.command, self.headers):
                return self.answer(status, [("Content-Length", "0")], b"")
            headers = {
                name: value for name, value in self.headers.items() if name.lower() not in drop_headers
            }
            if drop_headers:
                headers = signed_anew(self.command, self.path, headers, body)
            with closing(HTTPConnection("127.0.0.1", s3_server.port)) as upstream:
                upstream.request(self.command, self.path, body, headers)
                response = upstream.getresponse()
                content = response.read()
            traffic.append((self.command, self.path, len(content)))
            self.close_connection = trouble is not None
            if trouble != "answer lost":
                kept = [(name, value) for name, value in response.getheaders() if name not in FRAMING]
                length = response.getheader("Content-Length", str(len(content)))
                sent = content[: len(content) // 2] if trouble else content
                self.answer(response.status, [*kept, ("Content-Length", length)], sent)
            return None

        def answer(self, status, headers, content):
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener, monkeypatch.context() as patch:
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{listener.server_port}")
        try:
            yield traffic
        finally:
            listener.shutdown()
