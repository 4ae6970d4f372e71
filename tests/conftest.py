import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

from fixtures.fork_server import ForkServer, create_subprocess_stub
from fixtures.processes import ProcessLauncher

pytest_plugins = ["fixtures.graphs", "fixtures.server", "fixtures.translation"]

# Otherwise `python -m kge` would import the checkout instead of the installed copy, and compile it again.
os.environ["PYTHONSAFEPATH"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


def build_command_runner(run_process, working_directory):
    def run(program, *arguments, stdin="", fails=False):
        result = run_process(
            [Path(sys.executable).with_name(program), *map(str, arguments)],
            input=stdin.encode(),
            cwd=working_directory,
            env=os.environ | {"PYTHONUTF8": "1"},
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert (result.returncode != 0) == fails, result.stdout[-2000:] + result.stderr[-3000:]
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    """Runs an installed command outside the checkout. `fails=True` expects one clear error."""
    return build_command_runner(partial(subprocess.run, capture_output=True), tmp_path_factory.mktemp("cwd"))


@pytest.fixture(scope="session")
def fork_server():
    with ExitStack() as resources:
        yield ForkServer(resources)


@pytest.fixture(scope="session")
def forked_command(fork_server, tmp_path_factory):
    """Like `command`, but it and the trainers that it starts have torch already imported."""
    return build_command_runner(fork_server.run_command, tmp_path_factory.mktemp("cwd"))


@pytest.fixture
def launcher(fork_server):
    with ExitStack() as resources:
        yield ProcessLauncher(fork_server, resources)


@pytest.fixture
def forked_trainers(fork_server, monkeypatch):
    """Makes this process start fairseq-train with torch already imported."""
    stub = create_subprocess_stub(lambda: fork_server.address)
    monkeypatch.setattr("fairseq_kg.pipeline.trainers.subprocess", stub)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = self.server.files.get(self.path[1:])
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.server.unsent))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def loopback(monkeypatch):
    """A server of the bytes in its `files`, by path."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.unsent = {}, 0, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
