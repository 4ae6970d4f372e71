"""Measures how often inline tags are placed around the same words as by a translator.

    python benchmarks/tag_placement.py google-t5/t5-small ende_en_dev.json ende_de_dev.json

The files are those of Salesforce's localization-xml-mt. The tags of each source are placed in its reference
translation without tags, so that the result can be compared with the reference exactly.
"""

import json
import random
import re
from collections import Counter
from pathlib import Path

import fairseq_kg
from fairseq_kg.annotation.spans import Segment
from fairseq_kg.annotation.stripped_message import StrippedMessage
from fairseq_kg.formats.documents.base import get_plain_text
from measuring import create_parser, print_header, print_row

ELEMENT = re.compile(r"<(\w+)>([^<]+)</\1>")


def is_usable(source: str, reference: str) -> bool:
    """Whether both have the same elements, none of them nested, and a single sentence."""
    tags, reference_tags = (sorted(tag for tag, _ in ELEMENT.findall(text)) for text in (source, reference))
    is_plain = not re.search(r"[<&]|\. ", ELEMENT.sub(r"\2", source + reference))
    return bool(tags) and tags == reference_tags and is_plain and not ELEMENT.fullmatch(source)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("files", nargs=2, type=Path)
    parser.add_argument("--count", type=int, default=200)
    args = parser.parse_args()
    sources, references = (json.loads(path.read_text())["text"] for path in args.files)
    pairs = [(sources[key], references[key]) for key in sources if is_usable(sources[key], references[key])]
    pairs = random.Random(0).sample(pairs, args.count)
    messages = [StrippedMessage((source,), "en") for source, _ in pairs]
    pieces = [
        [(Segment(message.text), ELEMENT.sub(r"\2", reference))]
        for message, (_, reference) in zip(messages, pairs, strict=True)
    ]
    translator = fairseq_kg.Translator(args.model, source_lang="en", target_lang="de")
    counts = Counter()
    for output, (_, reference) in zip(
        translator._message_translator._place_codes(messages, pieces), pairs, strict=True
    ):
        placed = ELEMENT.findall(get_plain_text(output))
        for tag, content in ELEMENT.findall(reference):
            is_overlapping = any(
                tag == name and set(content.split()) & set(text.split()) for name, text in placed
            )
            counts.update(all=1, exact=(tag, content) in placed, overlapping=is_overlapping)
    print_header("elements", "same words", "at least one common word")
    print_row(counts["all"], *(f"{counts[key] / counts['all']:.1%}" for key in ("exact", "overlapping")))


if __name__ == "__main__":
    main()
