"""Failures and secrets, against stand-in servers on loopback."""

import base64
import logging
import ssl
import time
import traceback
from datetime import UTC, datetime, timedelta

import pytest
import trustme

import netmend
from benchmarks.prometheus_server import free_port
from netmend.cli.main import main
from netmend.sources.prometheus import client, credentials, samples
from netmend.sources.prometheus.client import Client

SECRET = "s3cret-value"
EMPTY = {"status": "success", "data": {"resultType": "matrix", "result": []}}
HISTOGRAM = {"metric": {}, "histograms": [[1, {}]]}


def failure(capsys, url, *flags, command="fill"):
    assert main([command, url, "--query", "up", *map(str, flags)]) == 2
    out, error = capsys.readouterr()
    assert out == "" and SECRET not in error
    (line,) = error.splitlines()
    return line


@pytest.mark.parametrize("command", ["fill", "evaluate", "serve"])
def test_a_refused_connection_gives_one_line(capsys, command):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"cannot reach {url}" in failure(capsys, url, command=command)


@pytest.mark.parametrize(
    ("answer", "words", "tries"),
    [
        ((401, "<h1>Who?</h1>"), "401 Unauthorized; give --token-file", 1),
        ((502, "<html>\n<b>Bad Gateway</b>"), "502 Bad Gateway with text/html, not the API's", 4),
        ((200, "<html>Sign in</html>"), "200 OK with text/html", 1),
        ((404, "no such page"), "check the address and path", 1),
        ((200, ["other"]), "not the API's JSON", 1),
        ((200, {"status": "success", "data": 7}), "did not answer with samples", 1),
        ((200, {"status": "success", "data": {"result": [HISTOGRAM]}}), "native histograms", 1),
        ((200, EMPTY | {"warnings": ["a store is down"]}), "partial answer (['a store is", 4),
        ((200, EMPTY | {"isPartial": True}), "partial answer", 4),
        ((200, '{"status":', ("Content-Length", "99")), "cannot reach", 4),
        ((503, {"status": "error", "error": "timed\nout\x1b"}), "timed out ; try again", 4),
    ],
)
def test_a_bad_answer_gives_one_line_after_bounded_tries(stand_in, capsys, answer, words, tries):
    server = stand_in(lambda _: answer)
    line = failure(capsys, server.url)
    assert words in line and "<" not in line and len(server.requests) == tries


def test_a_busy_server_is_tried_again(stand_in):
    answers = iter([(503, "starting"), (429, "slow down", ("Retry-After", "0")), (200, EMPTY)])
    server = stand_in(lambda _: next(answers))
    assert Client(f"{server.url}/prefix/").get("query", {}) == EMPTY["data"]
    assert server.requests[-1].path == "/prefix/api/v1/query"


def test_a_slow_server_times_out(stand_in, capsys):
    server = stand_in(lambda _: time.sleep(1) or (200, EMPTY))
    assert "in 0.05 s" in failure(capsys, server.url, "--timeout", 0.05, "--retries", 0)


def test_secrets_come_from_files_or_the_environment(stand_in, tmp_path, monkeypatch):
    server, file = stand_in(lambda _: (200, EMPTY)), tmp_path / "secret"

    def sent(client):
        client.get("query", {})
        return server.requests[-1].headers["Authorization"]

    file.write_text(SECRET + "\n")
    by_file = Client(server.url, token_file=file)
    assert sent(Client(server.url)) is None and sent(by_file) == f"Bearer {SECRET}"
    basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert sent(Client(server.url, user="me", password_file=file)) == basic
    file.write_text("rotated")
    monkeypatch.setenv(credentials.TOKEN_VARIABLE, "other")
    monkeypatch.setenv(credentials.PASSWORD_VARIABLE, SECRET)
    assert sent(by_file) == "Bearer rotated" and sent(Client(server.url)) == "Bearer other"
    assert sent(Client(server.url, user="me")) == basic


@pytest.mark.parametrize("user", [None, "me"])
@pytest.mark.parametrize("code", [400, 401, 500])
def test_no_secret_shows_even_if_the_server_echoes_it(stand_in, monkeypatch, caplog, code, user):
    server = stand_in(lambda r: (code, {"error": f"{r.headers['Authorization']} {SECRET}"}))
    monkeypatch.setenv(
        credentials.PASSWORD_VARIABLE if user else credentials.TOKEN_VARIABLE, SECRET
    )
    source = netmend.Prometheus(server.url, "up", user=user)
    with caplog.at_level(logging.DEBUG), pytest.raises(netmend.NetmendError) as raised:
        netmend.fill(source)
    shown = "".join([*traceback.format_exception(raised.value), caplog.text, repr(vars(source))])
    assert SECRET not in shown and server.requests[0].headers["Authorization"][7:] not in shown


def test_a_secret_in_the_wrong_place_is_not_repeated(stand_in, capsys, monkeypatch):
    server = stand_in(lambda _: (200, EMPTY))
    assert "no password" in failure(capsys, server.url.replace("//", f"//me:{SECRET}@"))
    assert "cannot read the token" in failure(capsys, server.url, "--token-file", SECRET)
    monkeypatch.setenv(credentials.TOKEN_VARIABLE, f"{SECRET}\nsecond line")
    assert "one line" in failure(capsys, server.url)
    assert not server.requests


def test_a_redirect_is_not_followed(stand_in, capsys, monkeypatch):
    other = stand_in(lambda _: (200, EMPTY))
    server = stand_in(lambda _: (302, "", ("Location", f"{other.url}/login?next=x")))
    monkeypatch.setenv(credentials.TOKEN_VARIABLE, SECRET)
    assert f"to {other.url}/login;" in failure(capsys, server.url)
    assert not other.requests


def test_a_private_authority_must_be_named(stand_in, capsys, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = stand_in(lambda _: (200, EMPTY), tls)
    assert "--ca-file" in failure(capsys, server.url)
    assert "cannot read certificates" in failure(capsys, server.url, "--ca-file", tmp_path / "no")
    assert Client(server.url, ca_file=tmp_path / "ca.pem").get("query", {}) == EMPTY["data"]


def each_second(request):
    """A server with a sample every second."""
    end = round(float(request.parameters["time"]) * 1000)
    start = end - int(request.parameters["query"].removeprefix("up[").removesuffix("ms]"))
    values = [[t, str(t)] for t in range(start // 1000, end // 1000 + 1) if 1000 * t >= start]
    return 200, {"status": "success", "data": {"result": [{"metric": {}, "values": values}]}}


def test_chunks_lose_and_repeat_nothing(stand_in, monkeypatch):
    monkeypatch.setattr(client, "MAX_ANSWER_BYTES", 20_000)
    server = stand_in(each_second)
    found = samples.fetch(Client(server.url), "up", 1000 * 10**6, 9000 * 10**6)
    assert found.values.tolist() == list(range(1001, 9001)) and len(server.requests) > 8


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (422, "too many chunks (err-mimir-max-chunks-per-query)"),
        (400, "too long a range (err-mimir-max-total-query-length)"),
        (500, "grpc: received message larger than max"),
        (413, None),
    ],
)
def test_what_mimir_refuses_is_asked_for_in_parts(stand_in, code, reason):
    def answer(request):
        if "series" in request.path:
            return 200, {"status": "success", "data": [{}]}
        whole = each_second(request)
        too_much = len(whole[1]["data"]["result"][0]["values"]) > 500
        return (code, {"status": "error", "error": reason}) if too_much else whole

    found = samples.fetch(Client(stand_in(answer).url, retries=0), "up", 0, 2000 * 10**6)
    assert found.values.tolist() == list(range(1, 2001))


def test_a_limit_that_no_request_meets_is_reported(stand_in, capsys):
    server = stand_in(lambda _: (422, {"error": "err-mimir-max-series-per-query"}))
    assert "max-series-per-query; narrow the selector" in failure(capsys, server.url)
    assert len(server.requests) <= 20


def test_the_command_names_a_tenant(stand_in, capsys):
    server = stand_in(lambda r: (400, {"error": f"no tenant {r.headers['X-Scope-OrgID']}"}))
    assert "no tenant ***" in failure(capsys, server.url, "--header", f"X-Scope-OrgID: {SECRET}")


def test_headers_are_sent_as_given(stand_in, tmp_path):
    server = stand_in(lambda _: (200, EMPTY))
    (tmp_path / "headers").write_text("X-Scope-OrgID: a|b\r\nX-Other: 1\r\n")
    lines = ["X-Scope-OrgID:a|b ", "X-Other: 1"]
    for header in (lines, {"X-Scope-OrgID": "a|b", "X-Other": 1}, f"@{tmp_path}/headers"):
        Client(server.url, header=header).get("query", {})
        sent = server.requests[-1].headers
        assert (sent["X-Scope-OrgID"], sent["X-Other"]) == ("a|b", "1")


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (f"X-Scope-OrgID: other|{SECRET}", r"no tenant \*\*\*"),
        (SECRET, "takes one line"),
        (f"X-A: {SECRET}\r\nX-B: 1", "takes one line"),
        ([f"X-A: {SECRET}", "x-a: 2"], "twice"),
        (f"@{SECRET}", "cannot read the header file"),
    ],
)
def test_a_headers_value_shows_in_no_message(stand_in, header, words):
    own = Client(stand_in(lambda _: (400, {"error": f"no tenant {SECRET}"})).url, header=header)
    with pytest.raises(netmend.NetmendError, match=words) as raised:
        own.get("query", {})
    assert SECRET not in "".join([*traceback.format_exception(raised.value), repr(own)])


def test_too_many_samples_are_refused_early(stand_in, monkeypatch, capsys):
    monkeypatch.setattr(samples, "CHUNK_SAMPLES", 500)
    monkeypatch.setattr(samples, "MAX_SAMPLES", 100_000)
    server = stand_in(each_second)
    assert "about 600,000 samples, past the limit" in failure(capsys, server.url)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "start",
    ["2h", "now-2h", "1h60min ago", timedelta(hours=2), "iso", "seconds", "text", "datetime"],
)
def test_the_ways_to_give_a_time(stand_in, start):
    then = datetime.now(UTC) - timedelta(hours=2)
    forms = {"iso": then.isoformat(), "seconds": then.timestamp(), "datetime": then}
    forms["text"] = str(int(then.timestamp()))
    server = stand_in(lambda _: (200, EMPTY))
    with pytest.raises(netmend.NetmendError, match="no samples"):
        netmend.fill(netmend.Prometheus(server.url, "up", forms.get(start, start)))
    first = float(server.requests[0].parameters["time"]) - samples.FIRST_CHUNK / 10**6
    assert first == pytest.approx(then.timestamp(), abs=30)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--start", "yesterday"], "--start must be a time like"),
        (["--start", "30"], "--start must be a time like"),
        (["--start", "1h", "--end", "2h"], "before --end"),
        (["--start", "1980-01-01"], "ten years"),
        (["--values", "x"], "--values is for files"),
        (["--password-file", "x"], "needs --user"),
        (["--user", "me"], "needs --password-file"),
        (["--retries", "-1"], "retries must be"),
    ],
)
def test_bad_options_are_refused_before_any_request(stand_in, capsys, flags, words):
    server = stand_in(lambda _: (200, EMPTY))
    assert words in failure(capsys, server.url, *flags) and not server.requests


def test_an_address_needs_its_scheme(capsys):
    assert "http://localhost:9090" in failure(capsys, f"127.0.0.1:{free_port()}")
