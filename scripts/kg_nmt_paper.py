"""The full set-up of Sakai, Watanabe and Fujita's KG-NMT paper, English to German, for a GPU.

    python scripts/kg_nmt_paper.py --out runs/paper --ner en_core_web_sm
    python scripts/kg_nmt_paper.py --out runs/paper --corpus wmt17

It downloads the text and DBpedia, trains Transformer base for all four methods and two controls, and writes
OUT/CORPUS/report.html. The same command resumes.
"""

import argparse
import os
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple
from urllib.parse import urlsplit

import numpy as np
import pooch

import kge
from fairseq_kg import cli
from kge.utils.storage import write_directory_atomically, write_file_atomically

LANGUAGES = ("en", "de")


class Corpus(NamedTuple):
    archives: dict[str, str]  # each address, and the prefix of its two files in the archive
    valid: int  # the years of newstest
    tests: range


EUROPARL = "https://www.statmt.org/europarl/v7/de-en.tgz"
WMT17 = "https://data.statmt.org/wmt17/translation-task"
CORPORA = {
    "europarl-jrc": Corpus(
        {
            EUROPARL: "europarl-v7.de-en",
            "https://object.pouta.csc.fi/OPUS-JRC-Acquis/v3.0/moses/de-en.txt.zip": "JRC-Acquis.de-en",
        },
        2011,
        range(2012, 2019),
    ),
    "wmt17": Corpus(
        {
            EUROPARL: "europarl-v7.de-en",
            "https://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz": "commoncrawl.de-en",
            f"{WMT17}/training-parallel-nc-v12.tgz": "news-commentary-v12.de-en",
            f"{WMT17}/rapid2016.tgz": "rapid2016.de-en",
        },
        2016,
        range(2017, 2018),
    ),
}
DBPEDIA = [
    f"https://downloads.dbpedia.org/2016-10/core-i18n/en/{name}_en.ttl.bz2"
    for name in ("mappingbased_objects", "labels")
]


class Downloads:
    """Each method returns at once if an earlier run finished it."""

    def __init__(self, directory: Path, mirror: str | None):
        self.directory, self.mirror = directory, mirror

    def resolve_url(self, original: str) -> str:
        parts = urlsplit(original)
        return f"{self.mirror.rstrip('/')}/{parts.netloc}{parts.path}" if self.mirror else original

    def fetch_file(self, url: str) -> Path:
        return Path(pooch.retrieve(self.resolve_url(url), None, PurePosixPath(url).name, self.directory))

    def fetch_corpus(self, url: str, prefix: str) -> Path:
        for language in LANGUAGES:
            if not (path := self.directory / f"{prefix}.{language}").exists():
                archive = self.fetch_file(url)
                with (
                    open_member(archive, path.name) as content,
                    write_file_atomically(path) as temporary_path,
                    temporary_path.open("wb") as file,
                ):
                    shutil.copyfileobj(content, file)
        return self.directory / prefix

    def fetch_newstest(self, year: int) -> Path:
        from sacrebleu import DATASETS

        prefix, dataset = self.directory / f"newstest{year}", DATASETS[f"wmt{year % 100}"]
        if not Path(f"{prefix}.{LANGUAGES[-1]}").exists():
            shutil.rmtree(Path(os.environ["SACREBLEU"]), ignore_errors=True)  # it trusts a partial download
            if self.mirror:
                dataset.data, dataset.md5 = list(map(self.resolve_url, dataset.data)), None
            files = dataset.get_source_file("en-de"), dataset.get_reference_files("en-de")[0]
            for language, file in zip(LANGUAGES, files, strict=True):
                if not (path := Path(f"{prefix}.{language}")).exists():
                    Path(file).replace(path)
        return prefix

    def fetch_graph(self, entities: int) -> Path:
        """A directory with graph.tsv and names.tsv, for the facts among DBpedia's best-connected entities."""
        directory = self.directory / f"dbpedia-{entities}"
        if directory.exists():
            return directory
        whole = kge.read_graph(*map(self.fetch_file, DBPEDIA))
        kept = (-np.bincount(whole.train[:, ::2].ravel())).argsort(kind="stable")[:entities]
        triples = whole.train[np.isin(whole.train[:, ::2], kept).all(1)]
        linked = {whole.entities[index] for index in np.unique(triples[:, ::2])}
        with write_directory_atomically(directory, "graph") as temporary_path:
            with (temporary_path / "graph.tsv").open("w", encoding="utf-8") as file:
                file.writelines(
                    f"{whole.entities[head]}\t{whole.relations[relation]}\t{whole.entities[tail]}\n"
                    for head, relation, tail in triples
                )
            with (temporary_path / "names.tsv").open("w", encoding="utf-8") as file:
                file.writelines(
                    f"{label.id}\t{' '.join(label.text.split())}\n"
                    for label in whole.labels
                    if label.id in linked
                )
        return directory


@contextmanager
def open_member(archive: Path, name: str) -> Iterator[IO[bytes]]:
    """The file of this name, in whichever directory of the archive. No path in the archive is written to."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for member_name in (path for path in zipped.namelist() if PurePosixPath(path).name == name):
                yield zipped.open(member_name)
                return
    else:
        with tarfile.open(archive) as tar:
            for entry in (
                entry for entry in tar if entry.isfile() and PurePosixPath(entry.name).name == name
            ):
                yield tar.extractfile(entry)
                return
    raise kge.InputError(f"the archive holds no {name}", archive)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--corpus", choices=CORPORA, default="europarl-jrc")
    parser.add_argument("--entities", type=int, default=1_000_000, help="how many of DBpedia's to keep")
    parser.add_argument("--size", default="base")
    parser.add_argument("--updates", default="100000")
    parser.add_argument("--processes", default="1", help="how many GPUs to train on")
    parser.add_argument("--control", nargs="*", default=["tag", "subword"])
    parser.add_argument(
        "--ner", help="a trained spaCy pipeline, which the paper links with; table 2 needs it"
    )
    parser.add_argument("--mirror", help="fetch each file from MIRROR/HOST/PATH, with no checksums")
    parser.add_argument("--download-only", action="store_true")
    args = parser.parse_args()

    corpus, downloads = CORPORA[args.corpus], Downloads(args.out / "downloads", args.mirror)
    os.environ["SACREBLEU"] = str(downloads.directory / ".sacrebleu.partial")
    try:
        train = [downloads.fetch_corpus(*archive) for archive in corpus.archives.items()]
        valid, *tests = map(downloads.fetch_newstest, (corpus.valid, *corpus.tests))
        graph = downloads.fetch_graph(args.entities)
    except (kge.InputError, OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise SystemExit(
            f"error: {error}; if a file in {downloads.directory} is damaged, delete it"
        ) from None
    if args.download_only:
        return
    flags = {
        "--train": train,
        "--valid": [valid],
        "--test": tests,
        "--graph": [graph / "graph.tsv"],
        "--names": [graph / "names.tsv"],
        "--method": ["plain", "kg", "tag", "subword"],
        "--control": args.control,
        "--ner": [args.ner] if args.ner else [],
        "--size": [args.size],
        "--updates": [args.updates],
        "--processes": [args.processes],
        "--out": [args.out / args.corpus],
    }
    arguments = [str(word) for flag, values in flags.items() if values for word in (flag, *values)]
    cli.main(["run", "-s", LANGUAGES[0], "-t", LANGUAGES[1], "--word-level", "--no-hints", *arguments])


if __name__ == "__main__":
    main()
