"""The paper's experiment, from small files in the published formats on a loopback server."""

import bz2
import io
import json
import runpy
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from sacrebleu import DATASETS

from fairseq_kg.formats.lines import read_lines

SCRIPT = Path(__file__).parents[2] / "scripts" / "kg_nmt_paper.py"
PAPER = runpy.run_path(str(SCRIPT))
LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"


def build_archive(url, files):
    packed = io.BytesIO()
    if url.endswith(".zip"):
        with zipfile.ZipFile(packed, "w") as zipped:
            for name, content in files.items():
                zipped.writestr(name, content)
    else:
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def build_sgml(path):
    segments = "".join(
        f'<seg id="{n}">{line}</seg>\n' for n, line in enumerate(list(read_lines(path))[:3], 1)
    )
    return f'<srcset>\n<doc docid="a">\n<p>\n{segments}</p>\n</doc>\n</srcset>\n'.encode()


def format_iri(name):
    return f"<http://dbpedia.org/resource/{name}>"


@pytest.fixture
def mirror(loopback, data):
    published = {}
    for corpus in PAPER["CORPORA"].values():
        for url, prefix in corpus.archives.items():
            text = {
                f"training/{prefix}.{side}": (data / f"test.{side}").read_bytes() for side in ("en", "de")
            }
            published[url] = build_archive(url, text)
    for year in range(11, 19):
        dataset = DATASETS[f"wmt{year}"]
        sets = dict(
            zip(dataset.langpairs["en-de"], map(build_sgml, (data / "few.en", data / "few.de")), strict=True)
        )
        published[dataset.data[0]] = build_archive(dataset.data[0], sets)
    triples = [line.split("\t") for line in read_lines(data / "graph.tsv")]
    facts = [f"{format_iri(h)} <http://dbpedia.org/ontology/{r}> {format_iri(t)} ." for h, r, t in triples]
    labels = {f'{format_iri(head)} {LABEL} "{head.replace("_", " ")}"@en .' for head, _, _ in triples}
    for url, lines in zip(PAPER["DBPEDIA"], (facts, sorted(labels)), strict=True):
        published[url] = bz2.compress("\n".join(["# started", *lines, ""]).encode())
    loopback.files = {"".join(urlsplit(url)[1:3]): content for url, content in published.items()}
    return "--mirror", f"http://127.0.0.1:{loopback.server_port}"


def test_script_downloads_once_and_compares_all_methods(forked_command, loopback, mirror, tmp_path):
    small = "--entities", 150, "--size", "tiny", "--updates", 3, "--control", "subword"
    forked_command("python", SCRIPT, "--out", tmp_path, *mirror, *small)
    tests = json.loads((tmp_path / "europarl-jrc" / "results.json").read_bytes())["tests"]
    assert list(tests) == [f"newstest{year}" for year in range(2012, 2019)]
    assert list(tests["newstest2018"]["methods"]) == ["plain", "kg", "tag", "subword", "subword-shuffled"]
    assert tests["newstest2018"]["coverage"]["links"] > 0
    assert 100 < len(list(read_lines(tmp_path / "downloads" / "dbpedia-150" / "names.tsv"))) <= 150

    loopback.requests = 0
    forked_command(
        "python", SCRIPT, "--out", tmp_path, *mirror, *small, "--corpus", "wmt17", "--download-only"
    )
    assert loopback.requests == 3 and (tmp_path / "downloads" / "rapid2016.de-en.de").exists()


def test_truncated_download_is_reported_and_discarded(command, loopback, mirror, tmp_path):
    loopback.unsent = 10
    result = command("python", SCRIPT, "--out", tmp_path, *mirror, "--download-only", fails=True)
    assert result.stderr.splitlines()[-1].startswith("error: ") and not list(tmp_path.rglob("*.tgz"))
