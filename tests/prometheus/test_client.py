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
from netmend.sources.prometheus import client, samples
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
    monkeypatch.setenv(client.TOKEN_VARIABLE, "other")
    monkeypatch.setenv(client.PASSWORD_VARIABLE, SECRET)
    assert sent(by_file) == "Bearer rotated" and sent(Client(server.url)) == "Bearer other"
    assert sent(Client(server.url, user="me")) == basic


@pytest.mark.parametrize("user", [None, "me"])
@pytest.mark.parametrize("code", [400, 401, 500])
def test_no_secret_shows_even_if_the_server_echoes_it(stand_in, monkeypatch, caplog, code, user):
    server = stand_in(lambda r: (code, {"error": f"{r.headers['Authorization']} {SECRET}"}))
    monkeypatch.setenv(client.PASSWORD_VARIABLE if user else client.TOKEN_VARIABLE, SECRET)
    source = netmend.Prometheus(server.url, "up", user=user)
    with caplog.at_level(logging.DEBUG), pytest.raises(netmend.NetmendError) as raised:
        netmend.fill(source)
    shown = "".join([*traceback.format_exception(raised.value), caplog.text, repr(vars(source))])
    assert SECRET not in shown and server.requests[0].headers["Authorization"][7:] not in shown


def test_a_secret_in_the_wrong_place_is_not_repeated(stand_in, capsys, monkeypatch):
    server = stand_in(lambda _: (200, EMPTY))
    assert "no password" in failure(capsys, server.url.replace("//", f"//me:{SECRET}@"))
    assert "cannot read the token" in failure(capsys, server.url, "--token-file", SECRET)
    monkeypatch.setenv(client.TOKEN_VARIABLE, f"{SECRET}\nsecond line")
    assert "one line" in failure(capsys, server.url)
    assert not server.requests


def test_a_redirect_is_not_followed(stand_in, capsys, monkeypatch):
    other = stand_in(lambda _: (200, EMPTY))
    server = stand_in(lambda _: (302, "", ("Location", f"{other.url}/login?next=x")))
    monkeypatch.setenv(client.TOKEN_VARIABLE, SECRET)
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


def each_second(closed):
    """A server with a sample every second. Prometheus 2's ranges are closed, and 3's are not."""

    def answer(request):
        end = round(float(request.parameters["time"]) * 1000)
        start = end - int(request.parameters["query"].removeprefix("up[").removesuffix("ms]"))
        times = range(start // 1000, end // 1000 + 1)
        values = [[t, str(t)] for t in times if 1000 * t >= start + (not closed)]
        return 200, {"status": "success", "data": {"result": [{"metric": {}, "values": values}]}}

    return answer


@pytest.mark.parametrize("closed", [True, False])
def test_chunks_lose_and_repeat_nothing(stand_in, monkeypatch, closed):
    monkeypatch.setattr(client, "MAX_ANSWER_BYTES", 20_000)
    server = stand_in(each_second(closed))
    found = samples.fetch(Client(server.url), "up", 1000 * 10**6, 9000 * 10**6)
    assert found.values.tolist() == list(range(1001, 9001)) and len(server.requests) > 8


def test_too_many_samples_are_refused_early(stand_in, monkeypatch, capsys):
    monkeypatch.setattr(samples, "CHUNK_SAMPLES", 500)
    monkeypatch.setattr(samples, "MAX_SAMPLES", 100_000)
    server = stand_in(each_second(True))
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
