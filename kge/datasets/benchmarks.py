"""Download, checksum verification and caching of the public benchmarks."""

import logging
import os
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock

from kge.errors import InputError
from kge.triples.graph import SPLITS
from kge.utils.listings import verify_directory
from kge.utils.storage import write_directory_atomically

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Benchmark:
    base_url: str
    checksums: dict[str, str | None]  # filename -> SHA-256, for one .tar.gz or for each split
    train_md5: str | None = None  # the checksum of train.txt, for an archive with no known checksum


_CONVE_URL = "https://github.com/TimDettmers/ConvE/raw/master/"
BENCHMARKS = {
    "FB15k": Benchmark(
        "https://github.com/DeepGraphLearning/KnowledgeGraphEmbedding/raw/master/data/FB15k/",
        {
            "train.txt": "f9cdfd2685f6483bd3a499d433919b15d62f0715c6cf18b2ca30c2aa5c47a704",
            "valid.txt": "471929cde9cf74b1caa8348c2b601c8010d6b2f2a56bae49b4ebfd14c9bce855",
            "test.txt": "5b60b4de325482c3368e22d0b7452d465b09a610fea0ce3768d8b1e8b5a7e42a",
        },
    ),
    "FB15k-237": Benchmark(
        _CONVE_URL, {"FB15k-237.tar.gz": "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8"}
    ),
    "WN18RR": Benchmark(
        _CONVE_URL, {"WN18RR.tar.gz": "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060"}
    ),
    "YAGO3-10": Benchmark(
        _CONVE_URL, {"YAGO3-10.tar.gz": None}, train_md5="a9da8f583ec3920570eeccf07199229a"
    ),
    "UMLS": Benchmark(
        _CONVE_URL, {"umls.tar.gz": "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd"}
    ),
    "Kinship": Benchmark(
        _CONVE_URL, {"kinship.tar.gz": "a3cb9ca67213eb38133aebc12901195e283d844ebd59f1a6cbf2d4fa12ced4e6"}
    ),
    "Nations": Benchmark(
        _CONVE_URL, {"nations.tar.gz": "feb3e3e027103089934ea7dfb67d2048d8a43e65d6757a86f2e037acb66f640b"}
    ),
}
_SPLIT_FILES = [f"{split}.txt" for split in SPLITS]


def find_benchmark(name: str) -> str | None:
    """Return the key of `BENCHMARKS` that matches `name` case-insensitively, or None."""
    return next(
        (canonical_name for canonical_name in BENCHMARKS if canonical_name.casefold() == name.casefold()),
        None,
    )


def fetch_benchmark(name: str) -> Path:
    """Return the benchmark's cache directory, which is created atomically after verification."""
    import pooch

    cache = Path(os.environ.get("KGE_CACHE") or pooch.os_cache("kge")).expanduser()
    directory = cache / name
    if not directory.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f".{name}.lock"):
            if not directory.is_dir():  # another process may have fetched it before the lock was acquired
                logger.info("Downloading %s to %s", name, directory)
                _download_benchmark(BENCHMARKS[name], directory)
    verify_directory(directory)
    return directory


def _download_benchmark(benchmark: Benchmark, directory: Path) -> None:
    import pooch
    from requests import RequestException

    hint = f"try again, or put {', '.join(_SPLIT_FILES)} in {directory} manually"
    with write_directory_atomically(directory, "benchmark") as temporary_directory:
        try:
            for filename, checksum in benchmark.checksums.items():
                url = benchmark.base_url + filename
                download_path = Path(pooch.retrieve(url, checksum, filename, temporary_directory))
                if filename.endswith(".tar.gz"):
                    _extract_splits(download_path)
            if (
                benchmark.train_md5
                and pooch.file_hash(str(temporary_directory / "train.txt"), "md5") != benchmark.train_md5
            ):
                raise ValueError("checksum mismatch")
        except RequestException as error:
            message = f"the download failed ({type(error).__name__}); check the network and {hint}"
            raise InputError(message, url) from error
        except (ValueError, EOFError, tarfile.TarError, zlib.error) as error:
            raise InputError(
                f"the download is truncated or fails checksum verification; {hint}", url
            ) from error


def _extract_splits(archive: Path) -> None:
    """Replace `archive` with its three split files. Member paths and links are never followed."""
    with tarfile.open(archive) as tar:
        members = {PurePosixPath(member.name).name: member for member in tar if member.isfile()}
        for filename in _SPLIT_FILES:
            if filename not in members or (content := tar.extractfile(members[filename])) is None:
                raise ValueError(f"no {filename} in the archive")
            with archive.with_name(filename).open("wb") as target:
                shutil.copyfileobj(content, target)
    archive.unlink()
