"""Measures the share of annotated terms that the glossary matcher finds.

    python benchmarks/term_matching.py wmt25-ende.jsonl iate-ende.jsonl

Each line of a file is {"en": source, "de": reference, "terms": {English term: German term}}. The file's
glossary has the commonest target of each term, and a case is an annotation that asks for that target.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from fairseq_kg import read_glossary
from fairseq_kg.formats.lines import read_lines


def count_matches(
    lines: list[tuple[str, list[tuple[str, str]]]], languages: tuple[str, str]
) -> tuple[int, int]:
    """Return the numbers of matched and of all cases in `lines` of (source, annotated terms)."""
    term_counts = Counter(term for _, terms in lines for term in terms)
    targets = dict(term for term, _ in reversed(term_counts.most_common()))
    glossary = read_glossary(targets, *languages)
    outcomes = [
        any(match.source.lower() == source.lower() for match in glossary.find_terms(text))
        for text, terms in lines
        for source, target in terms
        if targets[source] == target
    ]
    return sum(outcomes), len(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    for path in parser.parse_args().files:
        records = list(map(json.loads, read_lines(path)))
        for languages, step in ((("en", "de"), 1), (("de", "en"), -1)):
            lines = [
                (record[languages[0]], [term[::step] for term in record["terms"].items()])
                for record in records
            ]
            matched_count, case_count = count_matches(lines, languages)
            print(
                path.name,
                languages[0],
                matched_count,
                case_count,
                f"{matched_count / case_count:.1%}",
                sep="\t",
            )


if __name__ == "__main__":
    main()
