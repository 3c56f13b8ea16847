import pytest
from web.harness import open_socket, receive_json, send_request
from websockets.exceptions import InvalidStatus


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
    ],
)
def test_only_loopback_host_and_own_origin_are_accepted(server, headers, status):
    assert send_request(server.port, "/", headers=headers).status == status
    assert (send_request(server.port, "/api/estimate", b"", headers).status == 403) == (
        status == 403
    )


@pytest.mark.parametrize("path", ["/live", "/file"])
def test_websocket_checks_host_and_origin(server, path):
    with open_socket(server.port, path, origin=server.url, size=1) as socket:
        assert "error" not in receive_json(socket)
    with (
        pytest.raises(InvalidStatus, match="403"),
        open_socket(server.port, path, origin="http://other.example", size=1),
    ):
        pass
    upgrade = {
        "Host": "other.example",
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    assert send_request(server.port, path, headers=upgrade).status == 403


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/missing"])
def test_content_security_policy_forbids_external_and_inline_content(server, path):
    policy = send_request(server.port, path).headers["Content-Security-Policy"]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'self'", "blob:"}


def test_only_static_directory_is_served(server):
    assert send_request(server.port, "/static/../app.py").status == 404
