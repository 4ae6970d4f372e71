"""The linker's use of spaCy. Importing spaCy takes seconds, so it is imported only for NER."""

import runpy
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING

from kge.errors import InputError
from kge.utils.listings import verify_directory

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc, Span

_NUMERIC_LABELS = {"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"}


def load_stop_words(language: str) -> list[str]:
    """Read spaCy's stop word file directly, because importing spaCy would dominate the time of `link`."""
    from babel.core import get_global

    languages = Path(str(distribution("spacy").locate_file("spacy/lang")))
    files = {path.parent.name: path for path in languages.glob("*/stop_words.py")}
    file = files.get(language) or files.get(get_global("language_aliases").get(language, ""))  # eng -> en
    return sorted(runpy.run_path(str(file))["STOP_WORDS"]) if file else []


def load_ner_pipeline(name: str) -> Language:
    import spacy

    # Given a string, spaCy imports any package of that name, and `name` may come from an untrusted model.
    source = name if name in spacy.util.get_installed_models() else Path(name)
    if isinstance(source, Path):
        verify_directory(source)
    try:
        pipeline = spacy.load(source, exclude=["tagger", "parser", "attribute_ruler", "lemmatizer"])
    except OSError:
        raise InputError(
            f"{name!r} is neither an installed spaCy pipeline nor a pipeline directory; "
            "install one, for example with `python -m spacy download en_core_web_sm`"
        ) from None
    if not any("doc.ents" in pipeline.get_pipe_meta(pipe).assigns for pipe in pipeline.pipe_names):
        raise InputError(f"the spaCy pipeline {name!r} has no component that sets `doc.ents`")
    return pipeline


def get_name_spans(doc: Doc) -> list[Span]:
    return [span for span in doc.ents if span.label_ not in _NUMERIC_LABELS]


def iter_span_variants(span: Span) -> Iterator[Span]:
    """Yield `span` with and without a leading article ("the United States") or a final possessive."""
    starts = (0, 1) if span[0].is_stop else (0,)
    ends = (len(span), len(span) - 1) if span[-1].text[0] in "'’" else (len(span),)
    return (span[start:end] for start in starts for end in ends if start < end)
