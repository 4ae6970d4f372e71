"""Extracts the files of a graph from a ZIP archive into a temporary directory."""

import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from kge.datasets.directories import EDGES_STEM, NODES_STEM, SPLIT_STEMS, matches_stem
from kge.errors import InputError
from kge.utils.files import list_zip_members, open_zip_member

MAX_EXPANSION_RATIO = 200
_MIN_SIZE_LIMIT = 100_000_000  # bytes; the ratio is not checked below this size
_GRAPH_STEM = f"train(2id)?|{EDGES_STEM}"
_DATASET_STEM = "|".join(
    [
        *(f"({stem})(2id)?" for stem in SPLIT_STEMS.values()),
        *("entity2id", "relation2id", r"id2(ent|rel)\.pkl"),
        *("labels", "kge-annotations", EDGES_STEM, NODES_STEM),
    ]
)
_DOCUMENTATION_NAME = re.compile(r"(readme|licen[cs]e|copying|citation)\b.*", re.IGNORECASE)
_EXTRACTION_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)


@contextmanager
def extract_archive(archive_path: Path) -> Iterator[Path]:
    """Yield a directory with the archive's splits, or its only data file. Errors name `archive_path`."""
    members, is_single_file = _select_members(archive_path)
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, archive_path.stem.lstrip(".") or "archive")
        directory.mkdir()
        _extract_members(archive_path, members, directory)
        try:
            yield next(directory.iterdir()) if is_single_file else directory
        except InputError as error:
            raise InputError(str(error).replace(str(directory), str(archive_path))) from None


def _select_members(archive_path: Path) -> tuple[dict[str, str], bool]:
    """Return the members to extract, by filename, and whether they are a single graph file."""
    paths = {member: PurePosixPath(member.replace("\\", "/")) for member in list_zip_members(archive_path)}
    paths = {
        member: path
        for member, path in paths.items()
        if not path.name.startswith(".") and not _DOCUMENTATION_NAME.fullmatch(path.name)
    }
    if len(paths) == 1:
        return {path.name: member for member, path in paths.items()}, True
    directories = sorted({path.parent for path in paths.values() if matches_stem(path.name, _GRAPH_STEM)})
    if len(directories) != 1:
        problem = "has no training file, such as train.txt, and no edges file, such as edges.csv"
        if directories:
            problem = f"has graphs in several directories, such as {directories[0]} and {directories[1]}"
        raise InputError(f"the archive {problem}; extract it and pass one file or directory", archive_path)
    members = {
        path.name: member
        for member, path in paths.items()
        if path.parent == directories[0] and matches_stem(path.name, _DATASET_STEM)
    }
    return members, False


def _extract_members(archive_path: Path, members: dict[str, str], directory: Path) -> None:
    """Only a member's filename is used, and a link becomes a regular file, so nothing leaves `directory`."""
    try:
        with zipfile.ZipFile(archive_path) as archive:
            # zipfile never returns more than a member's declared size.
            size = sum(archive.getinfo(member).file_size for member in members.values())
            if size > max(_MIN_SIZE_LIMIT, MAX_EXPANSION_RATIO * archive_path.stat().st_size):
                message = f"the archive expands to {size:,} bytes, over {MAX_EXPANSION_RATIO} times its size"
                raise InputError(f"{message}; extract it and pass the directory", archive_path)
            for name, member in members.items():
                with open_zip_member(archive, member) as source, (directory / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except _EXTRACTION_ERRORS as error:
        raise InputError(f"the archive cannot be extracted ({error})", archive_path) from None
