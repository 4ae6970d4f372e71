import errno
import inspect
import json
import resource
import shutil

import pytest

from fairseq_kg.linking import Linker, build_index
from kge import Graph, InputError
from kge.utils.listings import LISTING_FILE


@pytest.fixture
def index_copy(index_directory, tmp_path):
    return shutil.copytree(index_directory, tmp_path / "copy")


def test_index_is_deterministic_and_self_contained(build_linker, index_directory, tmp_path):
    build_linker(tmp_path)
    for path in index_directory.iterdir():
        assert (tmp_path / "index" / path.name).read_bytes() == path.read_bytes()
    (tmp_path / "names.tsv").unlink()
    assert Linker((tmp_path / "index").rename(tmp_path / "moved")).link("Munich")[0].target == "München"


def test_directory_without_header_is_rejected(tmp_path):
    with pytest.raises(InputError, match="not a name index"):
        Linker(tmp_path)


def test_truncated_file_is_rejected(index_copy):
    (index_copy / "senses.marisa").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"senses\.marisa: .*truncated"):
        Linker(index_copy)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [({"format": 99}, "format 99"), ({"stop_words": "the"}, "stop_words"), ({"bytes": None}, "bytes")],
)
def test_invalid_header_is_rejected(index_copy, overrides, expected):
    (index_copy / LISTING_FILE).unlink()  # otherwise any edit is a checksum mismatch
    path = index_copy / "index.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | overrides))
    with pytest.raises(InputError, match=rf"index\.json: .*{expected}"):
        Linker(index_copy)


def test_failed_write_reports_output_path_and_leaves_no_files(linking_graph, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            build_index(tmp_path / "index", linking_graph, [], "en", "de")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(tmp_path / "index"))
    assert not list(tmp_path.iterdir())


def test_build_index_annotations_are_evaluable():
    assert inspect.signature(build_index).parameters["graph"].annotation == Graph | None
