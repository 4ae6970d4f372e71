"""Counts the software strings whose placeholders, whitespace or characters a translation damages.

    python benchmarks/ui_strings.py google-t5/t5-small /usr/share/locale/de/LC_MESSAGES --out DIR

The strings are a seeded sample of the message IDs in a directory of gettext catalogs. The comparison below
shares no code with the translator's own checks.
"""

import json
import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from babel.messages.mofile import read_mo

import fairseq_kg
from measuring import create_parser, print_header, print_row

MAX_LENGTH = 200
PLACEHOLDER = re.compile(
    r"%(?:\d+\$|\(\w+\))?[-+#0]*[\d*]*(?:\.[\d*]+)?(?:hh|ll|[hlzjt])?[a-zA-Z%]|\$?\{\w*\}|\$[A-Za-z_]\w*"
    r"|</?[a-z]+>|(?<!\S)--[a-z][\w-]*|https?://\S*\w"
)
SEQUENTIAL_PLACEHOLDER = re.compile(r"%(?!%|\d+\$|\()|\{\}")


def sample_messages(directory: Path, count: int, seed: int) -> list[tuple[str, str]]:
    """Return (message ID, translation) pairs. The ISO catalogs are lists of names, and are skipped."""
    messages = {}
    for path in sorted(directory.glob("*.mo")):
        if not path.name.startswith("iso_"):
            with path.open("rb") as file, suppress(UnicodeDecodeError):  # Babel misreads some headers
                messages |= {
                    message.id: message.string
                    for message in read_mo(file)
                    if isinstance(message.id, str) and 0 < len(message.id) <= MAX_LENGTH
                }
    return random.Random(seed).sample(sorted(messages.items()), count)


def extract_placeholders(text: str) -> list[str]:
    """Return the sequential placeholders in their order, and then the others sorted."""
    placeholders = PLACEHOLDER.findall(text)
    return sorted(placeholders, key=lambda item: "" if SEQUENTIAL_PLACEHOLDER.match(item) else item)


def extract_whitespace(text: str) -> list[str]:
    return re.findall(r"\A\s+|\s+\Z|\s{2,}|[^\S ]", text)


def extract_characters(text: str) -> list[str]:
    """Return the symbols that no translation should add or remove."""
    return sorted(re.findall(r"[{}<>\\^~|`\ufffd]|[^\x00-\x7f\w\s‘’‚“”„«»–—]|[²³¹½¼¾]", text))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    sources, references = zip(*sample_messages(args.directory, args.count, args.seed), strict=True)
    translator = fairseq_kg.Translator(args.model, source_lang="en", target_lang="de")
    outputs = translator.translate(sources)
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "ui_strings.json").write_text(json.dumps(list(zip(sources, outputs, strict=True))))
    print_header("feature", "strings that have it", "damaged")
    for name, extract in (
        ("placeholders", extract_placeholders),
        ("whitespace", extract_whitespace),
        ("characters", extract_characters),
    ):
        counts = Counter()
        for source, output in zip(sources, outputs, strict=True):
            counts.update(present=bool(extract(source)), damaged=extract(source) != extract(output))
        print_row(name, int(counts["present"]), int(counts["damaged"]))
    print(f"\nchrF {fairseq_kg.score(outputs, references)['chrf']:.1f}")


if __name__ == "__main__":
    main()
