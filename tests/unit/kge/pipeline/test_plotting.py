import json
import re

import pytest
from lxml import html
from matplotlib.figure import Figure
from PIL import Image

import kge
from kge import InputError

pytestmark = pytest.mark.slow

MARKUP = '</script><script>alert(1)</script><!-- " & $\\frac{$ {{ 1 }} 東京'


@pytest.fixture(scope="module")
def bare_run(tmp_path_factory):
    """A run with no reranker and no metrics, whose entity, relation and type are named `MARKUP`."""
    directory = tmp_path_factory.mktemp("bare")
    (directory / "types.tsv").write_text(f"a\t{MARKUP}\n", encoding="utf-8")
    options = kge.Options(dim=4, steps=1, eval=False, rerank=False, types=directory / "types.tsv")
    kge.fit([("a", MARKUP, MARKUP), ("b", MARKUP, "a")], directory / "run", options)
    return directory / "run"


def read_rows(page, section):
    rows = page.xpath(f"//*[@id='{section}']//tr[td]")
    return [[cell.text_content().strip() for cell in row] for row in rows]


def test_page_shows_the_runs_metrics_and_rules(kge_command, trained, tmp_path):
    kge_command("plot", trained, "--out", tmp_path / "page.html")
    page, metrics = (
        html.parse(tmp_path / "page.html"),
        json.loads((trained / "metrics.json").read_text())["test"],
    )
    expected = {name: f"{row['mrr']:.3f}" for name, row in metrics["relations"].items()}
    assert {row[0]: row[3] for row in read_rows(page, "relations")} == expected
    link_counts = [f"{row['links']:,}" for row in metrics["calibration"]["bins"] if row["links"]]
    assert [row[1] for row in read_rows(page, "calibration")] == link_counts
    assert read_rows(page, "rules")[0][0] == kge.load(trained).rules(k=1)[0].rule
    map_data = json.loads(page.xpath("//*[@id='map-data']")[0].text)
    assert len(map_data["names"]) == 88 and "Zoë" in map_data["labels"]
    assert page.xpath("//@src | //@href") == ["data:,"]
    assert not re.search(r"https?:|url\(|@import", (tmp_path / "page.html").read_text(encoding="utf-8"))


def test_image_has_a_panel_for_each_part(trained, bare_run, tmp_path):
    sizes = []
    for directory in (trained, bare_run):  # the second replaces the first
        kge.plot(directory, tmp_path / "plot.png")
        with Image.open(tmp_path / "plot.png") as image:
            sizes.append(image.size)
    assert sizes[0] == (2 * sizes[1][0], 2 * sizes[1][1])


def test_names_stay_text(bare_run, tmp_path):
    kge.plot(bare_run, path := tmp_path / "page.html")
    assert "no metrics" in path.read_text(encoding="utf-8")
    metrics = kge.evaluate(kge.load(bare_run), [("b", MARKUP, MARKUP)])
    kge.plot(bare_run, path, metrics)
    page = html.parse(path)
    assert len(page.xpath("//script")) == 2 and read_rows(page, "relations")[0][0] == MARKUP
    map_data = json.loads(page.xpath("//*[@id='map-data']")[0].text)
    assert MARKUP in map_data["names"] and map_data["groups"][0]["name"] == MARKUP
    assert MARKUP in page.xpath("//label")[0].text_content()


def test_other_files_are_not_overwritten(bare_run, tmp_path):
    (tmp_path / "notes.html").write_text("<!doctype html><p>made with kge plot")
    Figure(figsize=(1, 1)).savefig(tmp_path / "figure.png")
    for path in tmp_path.iterdir():
        content = path.read_bytes()
        with pytest.raises(InputError, match="refusing to overwrite"):
            kge.plot(bare_run, path)
        assert path.read_bytes() == content
    with pytest.raises(InputError, match=r"must end in \.html or \.png"):
        kge.plot(bare_run, tmp_path / "plot.pdf")
