import re
from contextlib import closing
from http.client import HTTPConnection

from fairseq_kg.server.app import create_app
from fixtures.server import TIMEOUT_SECONDS


def test_other_websites_are_refused(server):
    host = server.url.removeprefix("http://")
    for headers in [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:80"},
        {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Referer": f"https://other.example/{host}"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        form = {"q": "one", "source": "en", "target": "de"}
        assert server.send_request("POST", "/translate", data=form, headers=headers).status_code == 403
        assert server.send_request("GET", "/v3/glossaries", headers=headers).status_code == 403
    assert server.translator.batches == []
    for headers in {"Host": "localhost:80"}, {"Host": "[::1]:80"}, {"Origin": server.url}:
        assert server.post_text("one", headers).status_code == 200
    response = server.send_request("GET", "/", headers={"Sec-Fetch-Site": "cross-site"})
    assert response.ok and "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_only_the_documented_endpoints_need_no_key(start_server):
    server = start_server(api_key="secret")
    public_paths = {
        route.path
        for route in create_app(server.service).routes
        for method in route.methods - {"HEAD"}
        if server.send_request(method, re.sub("[{}]", "", route.path)).status_code != 403
    }
    expected = {"/", "/health", "/languages", "/frontend/settings", "/download_file/{name}"}
    assert {path for path in public_paths if not path.startswith("/static/")} == expected


def test_key_is_accepted_in_a_header_or_a_parameter(start_server):
    server = start_server(api_key="secret")
    for key, expected_status in ("secret", 200), ("secre", 403), ("sécret", 403), ("", 403):
        responses = [
            server.post_text("one", {"Authorization": f"DeepL-Auth-Key {key}", "Host": "proxy.example"}),
            server.post_text("one", auth_key=key),
            server.send_request("GET", "/metrics", headers={"Authorization": f"Bearer {key}"}),
            server.send_request("GET", "/v2/usage", params={"auth_key": key}),
        ]
        assert [response.status_code for response in responses] == [expected_status] * 4


def test_header_key_is_checked_before_the_body_is_read(start_server):
    server = start_server(api_key="secret")
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=TIMEOUT_SECONDS)) as connection:
        headers = {"Authorization": "DeepL-Auth-Key wrong", "Content-Length": "1000000"}
        connection.request("POST", "/v2/document", headers=headers)  # the body is never sent
        assert connection.getresponse().status == 403
