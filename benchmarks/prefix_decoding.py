"""Compares two ways to force a term: substituting it in the source, and continuing from a target prefix.

    python benchmarks/prefix_decoding.py google-t5/t5-small wmt25-ende.jsonl

The prefix is the unconstrained translation up to its last wrong term. The words that are aligned with each
wrong term are replaced by the required one, whose article and ending are chosen as after a substitution.
"""

import json
import re
from pathlib import Path

import numpy as np

import fairseq_kg
from fairseq_kg.annotation.spans import Segment, Span
from fairseq_kg.decoding.alignment import AlignmentRequest, score_target_ranges
from fairseq_kg.decoding.constraints import Presentation
from fairseq_kg.decoding.postprocessing import AnnotatedSource, Hypothesis
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.linking import read_glossary
from fairseq_kg.linking.glossary import find_term_spans
from fairseq_kg.tokenization.tokens import filter_visible
from measuring import create_parser, print_header, print_row
from terminology import build_glossary, format_scores

WORD = re.compile(r" ?(\w+|\S)")


def find_word_indices(text: str, start: int, end: int) -> tuple[int, int]:
    indices = [i for i, word in enumerate(WORD.finditer(text)) if start < word.end() and word.start(1) < end]
    return indices[0], indices[-1]


class PrefixDecoder:
    """Uses a translator's internal components, because the product has no prefix decoding."""

    def __init__(self, translator: fairseq_kg.Translator):
        self.backend, self.tokenizer = translator._backend, translator._annotator.tokenizer
        self.span_finder = translator._message_translator._span_finder
        self.segment_translator = translator._message_translator._segment_translator

    def replace_aligned_words(self, segment: Segment, text: str, missing: list[Span]) -> str:
        source, target = (
            tuple(word[0] for word in WORD.finditer(f" {item}")) for item in (segment.text, text)
        )
        requests = [
            AlignmentRequest(source, target, *find_word_indices(segment.text, *s[:2])) for s in missing
        ]
        words, replacements = list(WORD.finditer(text)), []
        used = [item for span in segment.spans for item in find_term_spans(text, span.target, "de")]
        for span, scores in zip(
            missing, score_target_ranges(requests, self.backend, self.tokenizer), strict=True
        ):
            for first, last in (find_word_indices(text, *item) for item in used):
                scores[: last + 1, first:] = -np.inf
            first, last = np.unravel_index(scores.argmax(), scores.shape)
            if np.isfinite(scores[first, last]):
                used.append((words[first].start(1), words[last].end()))
                replacements.append((*used[-1], span.inflected_target))
        for start, end, form in sorted(replacements, reverse=True):
            text = text[:start] + form + text[end:]
        return text[0].upper() + text[1:]

    def annotate_source(self, segment: Segment, missing: list[Span]) -> AnnotatedSource:
        source, terms = self.segment_translator._annotate_unit(segment), {span.entity for span in missing}
        return source.replace_presentations(
            [Presentation(c.span.entity in terms) for c in source.constraints]
        )

    def translate_line(self, segment: Segment, text: str) -> tuple[str, str]:
        """Return the unconstrained translation `text` with its terms replaced, and its continuation."""
        missing = [
            span for span in segment.spans if span.entity and not find_term_spans(text, span.target, "de")
        ]
        if not missing:
            return text, text
        source, text = (
            self.annotate_source(segment, missing),
            self.replace_aligned_words(segment, text, missing),
        )
        [text] = self.segment_translator._grammar.correct_translations([source], [text])
        ends = [end for span in missing for _, end in find_term_spans(text, span.target, "de")[:1]]
        prefix = filter_visible(self.tokenizer.encode_target(" " + text[: max(ends, default=1)]))
        [result] = self.backend._model.translate_batch(
            [self.backend._format_source(source.original_tokens)], [list(map(str, prefix))], beam_size=2
        )
        return text, source.restore_names(Hypothesis(list(map(int, result.hypotheses[0])))).text


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("file", type=Path)
    args = parser.parse_args()
    records = list(map(json.loads, read_lines(args.file)))
    lines, glossary = [record["en"] for record in records], read_glossary(build_glossary(records), "en", "de")
    translator = fairseq_kg.Translator(args.model, source_lang="en", target_lang="de")
    decoder = PrefixDecoder(translator)
    segments = [decoder.span_finder.find_spans(line, [], glossary) for line in lines]
    edited, continued = zip(
        *map(decoder.translate_line, segments, translator.translate(lines), strict=True), strict=True
    )
    print_header("method", "term use", "BLEU", "chrF")
    print_row("substitute in the source", *format_scores(records, translator.translate(lines, glossary)))
    print_row("replace the aligned words", *format_scores(records, list(edited)))
    print_row("continue from a prefix", *format_scores(records, list(continued)))


if __name__ == "__main__":
    main()
