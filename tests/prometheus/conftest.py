import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from benchmarks.prometheus_server import Prometheus3, Server, VictoriaMetrics
from netmend.sources.prometheus import client, credentials


@pytest.fixture(scope="session")
def programs():
    installed(Server)


@pytest.fixture(scope="session", params=[Server, Prometheus3, VictoriaMetrics])
def kind(request):
    """Each kind of real server."""
    return installed(request.param)


def installed(kind):
    if not (shutil.which(kind.program) and shutil.which(kind.tool)):
        pytest.skip(f"put {kind.program} on PATH; .ci/prometheus FOLDER unpacks it and its tools")
    return kind


@pytest.fixture(autouse=True)
def no_secrets_or_pauses(monkeypatch):
    monkeypatch.delenv(credentials.TOKEN_VARIABLE, raising=False)
    monkeypatch.delenv(credentials.PASSWORD_VARIABLE, raising=False)
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.parameters = dict(parse_qsl(urlsplit(self.path).query))
        self.server.requests.append(self)
        code, body, *headers = self.server.answer(self)
        self.send_response(code)
        kind = "text/html" if isinstance(body, str) else "application/json"
        for name, value in ({"Content-Type": kind} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in():
    """Starts servers on loopback whose `answer(request)` gives a status, a body and headers."""
    servers = []

    def start(answer, tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.answer, server.requests, server.handle_error = answer, [], lambda *_: None
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
