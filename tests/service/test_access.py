import socket

import pytest

import coldrank as cr
from coldrank.service.server import serve

TOKEN = "correct-horse-battery"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost", 200),
        ("LOCALHOST:8000", 200),
        ("127.0.0.1:8000", 200),
        ("[::1]:8000", 200),
        ("rebound.example:8000", 403),
        ("127.0.0.1.example", 403),
        ("localhost.example", 403),
        ("[", 403),
        ("", 403),
    ],
)
def test_without_a_token_the_host_must_be_this_machine(folder, connect, host, status):
    assert connect(folder).post("/search", json={}, headers={"Host": host}).status_code == status


def test_without_a_token_the_caller_must_be_this_machine(folder, connect):
    assert connect(folder, source="192.0.2.1").post("/search", json={}).status_code == 403


def test_a_token_guards_all_that_comes_from_the_data(folder, connect):
    client = connect(folder, TOKEN, source="192.0.2.1")
    operations = client.get("/openapi.json").json()["paths"]
    assert client.get("/").status_code == client.get("/health").status_code == 200
    for path in set(operations) - {"/health"}:
        assert client.request(next(iter(operations[path])), path).status_code == 401
    for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", b"Bearer \xe9"):
        assert client.post("/search", json={}, headers={"Authorization": wrong}).status_code == 401
    headers = {"Authorization": f"Bearer {TOKEN}", "Host": "shop.example"}
    assert client.post("/search", json={}, headers=headers).status_code == 200


@pytest.mark.parametrize(("token", "message"), [("", "needs a token"), ("short", "at least 16")])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_it_will_not_listen_widely_without_a_good_token(folder, monkeypatch, host, token, message):
    monkeypatch.setenv("COLDRANK_TOKEN", token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    with pytest.raises(cr.SettingError, match=message):
        serve(folder, host, 0, 1, print)


def test_a_busy_port_is_named(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(cr.SettingError, match=f"cannot listen on 127.0.0.1:{port}"):
            serve(folder, "127.0.0.1", port, 1, print)


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"])
def test_without_a_token_a_local_proxy_lets_nobody_in(folder, connect, header):
    assert connect(folder).post("/search", json={}, headers={header: "afar"}).status_code == 403


def test_an_embedded_app_needs_a_good_token_too(folder, connect):
    with pytest.raises(cr.SettingError, match="at least 16"):
        connect(folder, "short")
