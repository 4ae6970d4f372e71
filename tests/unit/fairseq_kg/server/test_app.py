import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from fixtures.server import wait_until


def test_invalid_bodies_are_client_errors(server):
    for media_type, body, expected_status in [
        ("application/json", b"{", 400),
        ("application/json", b"[]", 400),
        ("application/json", b"[" * 5000, 400),
        ("application/json", rb'{"text": ["\ud800"], "target_lang": "DE"}', 400),
        ("application/json", b'{"text": [1], "target_lang": "DE"}', 400),
        ("application/json", b'{"text": [], "target_lang": "DE"}', 400),
        ("application/json", b'{"text": ["a"], "target_lang": ""}', 400),
        ("application/x-www-form-urlencoded", b"text=%FF&target_lang=DE", 400),
        ("multipart/form-data", b"x", 400),
        ("multipart/form-data; boundary=b", b"not multipart", 400),
        ("text/plain", b"one", 415),
    ]:
        response = server.send_request(
            "POST", "/v2/translate", data=body, headers={"Content-Type": media_type}
        )
        assert (response.status_code, "message" in response.json()) == (expected_status, True), body
    assert server.send_request("GET", "/v2/translate").status_code == 405
    assert server.send_request("GET", "/missing").json()["message"] == "Not Found"


def test_json_body_with_the_default_content_type_of_curl(server):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    body = json.dumps({"q": "one & two", "source": "en", "target": "de"})
    response = server.send_request("POST", "/translate", data=body, headers=headers)
    assert response.json() == {"translatedText": "ONE & TWO"}


def test_size_limits_apply_to_declared_and_chunked_bodies(start_server):
    server = start_server(max_text_bytes=100, max_file_bytes=1000)
    response = server.post_text("x" * 100)
    assert (response.status_code, "100 bytes" in response.json()["message"]) == (413, True)
    assert server.send_request("POST", "/v2/translate", data=iter([b"x" * 60] * 2)).status_code == 413
    for size, expected_status in (200, 200), (1000, 413):
        files = {"file": ("a.txt", "x" * size)}
        assert server.send_request("POST", "/api/files", files=files).status_code == expected_status


def test_full_queue_gets_429_and_shutdown_finishes_accepted_requests(start_server):
    server = start_server(max_queue_length=3)
    with ThreadPoolExecutor(3) as executor:
        results = executor.map(server.translate_text, [f"block {index}" for index in range(3)])
        wait_until(lambda: server.get_metric("queue_length") == 3)
        response = server.post_text("one")
        assert (response.status_code, response.headers["Retry-After"]) == (429, "5")
        assert server.send_request("GET", "/health").json() == {"status": "ok"}
        server.http_server.should_exit = True
        wait_until(lambda: not server.http_server.servers[0].is_serving())
        server.translator.unblocked.release(3)
        assert list(results) == ["BLOCK 0", "BLOCK 1", "BLOCK 2"]


def test_disconnecting_cancels_the_request(server):
    body = json.dumps({"text": "block"})
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
        connection.sendall(f"POST /api/translate HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
        wait_until(lambda: server.translator.batches)
    wait_until(lambda: server.get_metric("queue_length") == 0)
    assert server.get_metric("requests_total", route="/api/translate", status="499") == 1


def test_concurrent_responses_match_their_requests(server):
    texts = [f"text {index}" for index in range(100)]
    with ThreadPoolExecutor(16) as executor:
        assert list(executor.map(server.translate_text, texts)) == [text.upper() for text in texts]
    metrics = server.send_request("GET", "/metrics").text
    assert 'fairseq_kg_requests_total{route="/v2/translate",status="200"} 100.0' in metrics
