"""The command that scores translations."""

from pathlib import Path

import fairseq_kg
import kge
from fairseq_kg.cli.inference import SourceLang, TargetLang
from fairseq_kg.cli.printing import SCORE_COLUMNS, format_accuracy, format_leak_note, format_score_row
from fairseq_kg.config import Files
from fairseq_kg.formats.lines import iter_file_lines, read_lines, read_reference_lines
from kge.errors import InputError
from kge.utils.console import print_json, print_table
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags
lazy from fairseq_kg.scoring.hypotheses import read_hypotheses
lazy from fairseq_kg.scoring.metrics import find_leaked_lines, warn_about_leaked_lines
lazy from fairseq_kg.scoring.name_accuracy import check_line_count


def score_translations(
    output: Path,
    /,
    *,
    reference: Path,
    source: Path | None = None,
    graph: Files = (),
    names: Files = (),
    glossary: Files = (),
    train: Files = (),
    baseline: Path | None = None,
    source_lang: SourceLang = "en",
    target_lang: TargetLang = None,
    ner: str | None = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Compute BLEU and chrF with their signatures, name accuracy, term use and significance.

    Args:
        output: The translations: text, or .jsonl from translate --json-lines to count forced names.
        reference: The reference translations.
        source: The source text. Name accuracy and term use require it.
        graph: Graph files.
        names: Names files.
        glossary: Glossary files, whose required terms are counted.
        train: The source-language training files, to identify unseen names and leaked lines.
        baseline: Another system's translations, for a paired bootstrap test.
        source_lang: The source language.
        target_lang: The target language.
        ner: A trained spaCy pipeline.
        json: Print JSON.
    """
    links_names = bool(graph or names)
    if glossary and not (source and target_lang):
        raise InputError("term use requires --source and --target-lang with --glossary")
    if bool(source) != links_names and not (source and (train or glossary)):
        raise InputError("name accuracy requires both --source and one of --graph and --names")
    if not target_lang and any(map(kge.is_rdf_file, graph)):
        raise InputError("--target-lang is required to select the target names from the RDF graph's labels")
    graph, names, glossary = table.wrap_groups(graph, names, glossary)
    hypotheses, forced = read_hypotheses(output)
    references, cases, leaked = list(read_reference_lines(reference, source)), [], []
    sources = list(read_lines(source)) if source else []
    if source:
        check_line_count(references, sources, "source")
        leaked = find_leaked_lines(sources, iter_file_lines(train))
        warn_about_leaked_lines(str(source), len(leaked))
    if links_names:
        linker = fairseq_kg.linker_for(graph, names, source_lang, target_lang, iter_file_lines(train), ner)
        cases = fairseq_kg.name_cases(linker, sources, references, iter_file_lines(train) if train else None)
    term_cases = None
    if glossary and target_lang:
        terms = fairseq_kg.read_glossary(glossary, source_lang, target_lang)
        term_cases = fairseq_kg.find_term_cases(terms, sources, references)
    baseline_hypotheses = read_hypotheses(baseline)[0] if baseline else None
    scores = fairseq_kg.score(
        hypotheses, references, cases, forced, target_lang or "", baseline_hypotheses, leaked, term_cases
    )
    if json:
        print_json(scores)
        return
    signatures = [(f"{key} signature", scores[f"{key.lower()}_signature"]) for key in ("BLEU", "chrF")]
    cells = dict(zip(SCORE_COLUMNS, format_score_row(scores), strict=True))
    if forced is None:
        cells["forced"] = "unknown"
    if term_cases is not None:
        cells["terms"] = format_accuracy(scores["terms"])
        cells["unmatched terms"] = str(scores["terms"]["cases"] - scores["terms"]["matched"])
    if leaked:
        cells["notes"] = format_leak_note(scores)
    print_table([*cells.items(), *signatures])
