"""Checks of a translated file against its input, by parsers that are independent of the product's code."""

import csv
import io
import json
import re
import subprocess
import zipfile
from collections.abc import Callable
from functools import cache
from itertools import groupby
from pathlib import Path

import docx
import html5lib
import openpyxl
import pysubs2
import webencodings
import yaml
from lxml import etree
from markdown_it import MarkdownIt
from mdit_py_plugins.gfm import gfm_plugin
from openpyxl.cell import Cell

SCHEMA_NAMES = {
    "urn:oasis:names:tc:xliff:document:1.2": "xliff-core-1.2-transitional.xsd",
    "urn:oasis:names:tc:xliff:document:2.0": "xliff_core_2.0.xsd",
}
HTML_BLOCK = re.compile(
    "article|aside|blockquote|body|d[dlt]|div|figure|footer|form|h[1-6r]|head(er)?|li|main|nav|[ou]l|p|pre|"
    "section|table|tbody|t[dhr]|thead"
)
HTML_CODE = {"code", "kbd", "pre", "samp", "script", "style"}
TRANSLATED_ATTRIBUTES = ("alt", "aria-", "content", "dir", "label", "lang", "placeholder", "title", "value")
# The elements of a Word paragraph that are rebuilt, or that Word computes again.
WORD_RUN_ELEMENTS = {"lang", "lastRenderedPageBreak", "proofErr", "r", "rPr", "softHyphen", "t"}
TRANSLATED_PROPERTIES = {"description", "keywords", "subject", "title"}
FORMULA_CONSTANT = re.compile(r'"(?:[^"]|"")*"')


class CheckError(Exception):
    """The output is invalid, or its structure differs from that of the input."""


class SchemaResolver(etree.Resolver):
    """Reads a schema's imports from one directory, whatever their URLs."""

    def __init__(self, directory: Path):
        self.directory = directory

    def resolve(self, url: str, public_id: str, context: object) -> object:
        return self.resolve_filename(str(self.directory / url.rpartition("/")[2]), context)


@cache
def load_schema(path: Path) -> etree.XMLSchema:
    parser = etree.XMLParser()
    parser.resolvers.add(SchemaResolver(path.parent))
    return etree.XMLSchema(etree.parse(path, parser))


def read_text(path: Path) -> str:
    return webencodings.decode(path.read_bytes(), "utf-8", "strict")[0].replace("\r\n", "\n")


def describe_html_element(element: etree._Element) -> str:
    """Return the tags, the other attributes and the code. Inline siblings are sorted, since they may move."""
    if not isinstance(element.tag, str):
        return f"<!--{element.text}-->"
    attributes = [
        item
        for item in sorted(element.items())
        if not item[0].removeprefix("xml:").startswith(TRANSLATED_ATTRIBUTES)
    ]
    children = []
    for is_block, group in groupby(element, key=lambda child: bool(HTML_BLOCK.fullmatch(str(child.tag)))):
        descriptions = map(describe_html_element, group)
        children += descriptions if is_block else sorted(descriptions)
    code = "".join(element.itertext()) if element.tag in HTML_CODE else ""
    return f"<{element.tag}{attributes}{code!r}{''.join(children)}>"


def describe_html(path: Path) -> str:
    return describe_html_element(
        html5lib.parse(path.read_bytes(), namespaceHTMLElements=False, default_encoding="utf-8")
    )


def describe_markdown(path: Path) -> str:
    html = MarkdownIt().use(gfm_plugin, front_matter=True).render(read_text(path))
    root = html5lib.parse(html, namespaceHTMLElements=False)
    for heading in (heading for level in range(1, 7) for heading in root.iter(f"h{level}")):
        for anchor in heading.findall("a[@id]"):  # one is added to keep the heading's id
            heading.remove(anchor)
    return describe_html_element(root)


def describe_xml(path: Path) -> list[str]:
    return sorted(element.tag for element in etree.parse(path).iter(etree.Element))


def describe_xliff(path: Path) -> list[bytes]:
    """Return the sources. Raise `CheckError` if the inline elements of a new target differ."""
    tree = etree.parse(path)
    for target in tree.iter("{*}target"):
        segment = target.getparent()
        if target.get("state-qualifier") == "mt-suggestion" or segment.get("subState", "").startswith(
            "fairseq"
        ):
            source = [*segment.iterchildren("{*}source", "{*}seg-source")][-1]
            source_codes, target_codes = (
                sorted((code.tag, code.items()) for code in element.iterdescendants(etree.Element))
                for element in (source, target)
            )
            if source_codes != target_codes:
                raise CheckError(f"the target on line {target.sourceline} has other inline elements")
    return [etree.tostring(source, with_tail=False) for source in tree.iter("{*}source")]


def describe_docx(path: Path) -> dict[str, object]:
    with zipfile.ZipFile(path) as archive:
        members = {name: describe_docx_member(name, archive.read(name)) for name in archive.namelist()}
    return members | {"paragraph count": len(docx.Document(path).paragraphs)}


def describe_docx_member(name: str, content: bytes) -> object:
    """Return what a translation must keep of the member `name`: all of `content`, unless it has text."""
    if name.endswith((".xlsx", ".xlsm")):
        return describe_workbook(io.BytesIO(content))
    if name.startswith("word/") and name.endswith(".xml"):
        root = etree.fromstring(content)
        etree.strip_elements(root, "{*}rPr")
        names = (etree.QName(element).localname for element in root.iter(etree.Element))
        return sorted(name for name in names if name not in WORD_RUN_ELEMENTS)
    if name == "docProps/core.xml":
        return [
            (element.tag, None if etree.QName(element).localname in TRANSLATED_PROPERTIES else element.text)
            for element in etree.fromstring(content).iter(etree.Element)
        ]
    if re.fullmatch(r"customXml/item\d*\.xml", name):
        return [(element.tag, element.items()) for element in etree.fromstring(content).iter(etree.Element)]
    return content


def describe_catalog(value: object) -> object:
    """Return `value` without the content of its strings."""
    if isinstance(value, dict):
        return [describe_catalog(item) for item in value.values()], len(value) == 1 or list(value)
    if isinstance(value, list):
        return [describe_catalog(item) for item in value]
    return str if isinstance(value, str) else value


def check_po(path: Path) -> None:
    process = subprocess.run(["msgfmt", "--check", "-o", "-", path], capture_output=True)
    if process.returncode:
        raise CheckError(process.stderr.decode(errors="replace").strip())


def describe_subtitles(path: Path) -> list[tuple[int, int]]:
    return [(cue.start, cue.end) for cue in pysubs2.SSAFile.from_string(read_text(path))]


def describe_table(path: Path) -> list[int]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [len(row) for row in csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")]


def describe_cell_value(cell: Cell) -> object:
    """Return the value without its text, or a formula without its text constants."""
    if cell.data_type == "f":  # the value of an array formula is an object
        return FORMULA_CONSTANT.sub(
            '""', cell.value if isinstance(cell.value, str) else str(vars(cell.value))
        )
    return None if cell.data_type == "s" else cell.value


def describe_workbook(file: Path | io.BytesIO) -> list[object]:
    return [
        (sheet.title, cell.coordinate, cell.number_format, describe_cell_value(cell))
        for sheet in openpyxl.load_workbook(file)
        for row in sheet.iter_rows()
        for cell in row
    ]


DESCRIBERS: dict[str, Callable[[Path], object]] = {
    "csv": describe_table,
    "docx": describe_docx,
    "html": describe_html,
    "json": lambda path: describe_catalog(json.loads(path.read_bytes())),
    "markdown": describe_markdown,
    "srt": describe_subtitles,
    "text": lambda path: path.read_bytes().count(b"\n"),
    "tsv": describe_table,
    "vtt": describe_subtitles,
    "xliff": describe_xliff,
    "xlsx": describe_workbook,
    "xml": describe_xml,
    "yaml": lambda path: describe_catalog(list(yaml.safe_load_all(path.read_bytes()))),
}


def check_output(
    format_name: str, input_path: Path, output_path: Path, schema_directory: Path | None
) -> None:
    """Raise an exception unless `output_path` is valid and has the structure of `input_path`."""
    if format_name == "po":
        check_po(output_path)
        return
    if DESCRIBERS[format_name](input_path) != DESCRIBERS[format_name](output_path):
        raise CheckError("the structure differs from that of the input")
    if format_name == "xliff" and schema_directory:
        tree = etree.parse(output_path)
        load_schema(schema_directory / SCHEMA_NAMES[etree.QName(tree.getroot()).namespace]).assertValid(tree)
