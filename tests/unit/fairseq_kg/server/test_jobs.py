from fixtures.server import wait_until


def upload_file(server, text):
    return server.send_request("POST", "/api/files", files={"file": ("a.txt", text)})


def test_number_of_jobs_is_limited(server, monkeypatch):
    monkeypatch.setattr("fairseq_kg.server.jobs.MAX_UNFINISHED_JOB_COUNT", 1)
    monkeypatch.setattr("fairseq_kg.server.jobs.MAX_JOB_COUNT", 2)
    path = "/" + upload_file(server, "block").json()["path"]
    assert upload_file(server, "one").status_code == 429
    server.send_request("DELETE", path)
    paths = []
    for text in "one", "two":
        paths.append("/" + upload_file(server, text).json()["path"])
        wait_until(lambda: server.send_request("GET", paths[-1]).json()["is_finished"])
    assert upload_file(server, "three").status_code == 429
    assert server.send_request("GET", f"{paths[1]}/result").text == "TWO"
    assert upload_file(server, "three").status_code == 200  # evicts the downloaded job
    assert [server.send_request("GET", path).status_code for path in paths] == [200, 404]


def test_lifetime_of_a_job_is_limited(server, monkeypatch):
    monkeypatch.setattr("fairseq_kg.server.jobs.TRANSLATION_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr("fairseq_kg.server.jobs.RETENTION_SECONDS", 0.01)
    path = "/" + upload_file(server, "block").json()["path"]
    wait_until(lambda: server.get_metric("documents") == 0)
    assert server.send_request("GET", path).status_code == 404
