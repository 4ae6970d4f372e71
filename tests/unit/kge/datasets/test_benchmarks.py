import hashlib
import io
import tarfile

import pytest

from kge.datasets import benchmarks
from kge.datasets.benchmarks import Benchmark
from kge.datasets.loading import read_graph
from kge.errors import InputError

FILES = {"train.txt": b"a\tr\tb\r\nb\tr\tc\r\n", "valid.txt": b"a\tr\tc\r\n", "test.txt": b"c\tr\ta\r\n"}


@pytest.fixture(autouse=True)
def server(loopback, monkeypatch, tmp_path):
    """A loopback server, with `BENCHMARKS` limited to what the test publishes on it."""
    monkeypatch.setattr(benchmarks, "BENCHMARKS", {})
    monkeypatch.setenv("KGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return loopback


def publish_benchmark(server, files, train_md5=None):
    server.files = dict(files)
    checksums = {
        name: None if train_md5 else hashlib.sha256(body).hexdigest() for name, body in files.items()
    }
    benchmarks.BENCHMARKS["Toy"] = Benchmark(f"http://127.0.0.1:{server.server_port}/", checksums, train_md5)


def create_archive(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            tar.addfile(member)
        for name, body in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(body)
            tar.addfile(member, io.BytesIO(body))
    return {"toy.tar.gz": buffer.getvalue()}


@pytest.mark.parametrize(
    "files", [FILES, create_archive({f"toy/{name}": body for name, body in FILES.items()})]
)
def test_download_is_cached_and_name_is_case_insensitive(server, files):
    publish_benchmark(server, files)
    for name in ("toy", "TOY"):
        graph = read_graph(name)
        assert (len(graph.train), len(graph.valid), len(graph.test)) == (2, 1, 1)
    assert server.requests == len(files)


def test_local_path_overrides_benchmark_name(server, tmp_path):
    publish_benchmark(server, FILES)
    (tmp_path / "Toy").write_text("x\tr\ty\n")
    assert read_graph("Toy").entities == ["x", "y"]
    assert server.requests == 0


@pytest.mark.parametrize(
    ("unsent_byte_count", "message"), [(0, "truncated or fails checksum"), (9, "failed")]
)
def test_truncated_download_is_discarded_and_can_be_retried(server, tmp_path, unsent_byte_count, message):
    publish_benchmark(server, FILES)
    server.files["test.txt"], server.unsent = b"c\t", unsent_byte_count
    with pytest.raises(InputError, match=message):
        read_graph("toy")
    assert not list(tmp_path.rglob("*.txt"))
    server.files, server.unsent = FILES, 0
    assert len(read_graph("toy").test) == 1


def test_connection_error_names_cache_directory(server):
    publish_benchmark(server, FILES)
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"check the network .* put train\.txt, .* in .*Toy"):
        read_graph("toy")


def test_archive_without_checksum_is_verified_by_train_md5(server):
    publish_benchmark(server, create_archive(FILES), train_md5="0" * 32)
    with pytest.raises(InputError, match="fails checksum"):
        read_graph("toy")
    publish_benchmark(server, create_archive(FILES), train_md5=hashlib.md5(FILES["train.txt"]).hexdigest())
    assert len(read_graph("toy").train) == 2


def test_archive_cannot_write_outside_cache_directory(server, tmp_path):
    files = {f"../../{name}": body for name, body in FILES.items()}
    files |= {str(tmp_path / "absolute.txt"): b"x", "out/linked.txt": b"x"}
    publish_benchmark(server, create_archive(files, links=[("out", str(tmp_path))]))
    read_graph("toy")
    assert set(tmp_path.rglob("*.txt")) == {tmp_path / "cache" / "Toy" / name for name in FILES}
