"""A small JSON service on loopback, to stand in for someone else's."""

import json
import threading
from base64 import b64decode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


def service(answer):
    """Yield the URL of `answer(path, "user:password", form)`, which gives a status and a reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            user = b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            status, reply = answer(self.path, user, dict(parse_qsl(form)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    return serving(Handler)


@contextmanager
def serving(handler):
    """Yield the URL of a server with this handler."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
