"""The configuration classes. `--help` is generated from them, so this module imports nothing heavy."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from math import inf
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from annotated_types import Ge, Gt, Lt
from cyclopts import Parameter

from kge.errors import InputError
from kge.utils.table_file import TableFile
from kge.utils.validation import validate_fields

Method = Literal["plain", "kg", "tag", "subword"]
EntityModel = Literal["complex", "transformer"]
Scope = Literal["names", "all"]
Size = Literal["tiny", "small", "base", "big"]
Precision = Literal["int8", "float32"]
Device = Literal["cpu", "cuda"]
Files = tuple[Path, ...]


class _SkipValidation:
    """Equivalent to `pydantic.SkipValidation`, without importing pydantic."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> dict[str, str]:
        return {"type": "any"}


# Paths on the command line. Python callers may also pass the values that `to_table_sources` accepts.
_TableSources = Annotated[Files, _SkipValidation()]


def to_paths(paths: str | Path | Iterable[str | Path]) -> Files:
    return (Path(paths),) if isinstance(paths, str | Path) else tuple(map(Path, paths))


def _to_table_path(path: Any) -> Any:
    """Convert `path` to `Path`, unless it is a `TableFile`, whose options would be lost."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"expected a path, not {path!r}")
    return path if isinstance(path, TableFile) else Path(path)


def _to_table_paths(paths: Any) -> tuple[Any, ...]:
    return tuple(map(_to_table_path, [paths] if isinstance(paths, str | PathLike) else paths))


def to_table_sources(value: Any) -> tuple[Any, ...]:
    """Normalize one or several paths, data frames, row lists or graphs to a tuple of them."""
    if (
        isinstance(value, str | PathLike | Mapping)
        or hasattr(value, "columns")
        or not isinstance(value, Iterable)
    ):
        value = [value]
    items = list(value)
    if any(isinstance(item, tuple | list) and item and isinstance(item[0], str | int) for item in items):
        return (items,)
    return tuple(_to_table_path(item) if isinstance(item, str | PathLike) else item for item in items)


def check_choice(parameter: str, value: str | None, choices: Any) -> None:
    """Raise `InputError` unless `value` is None or a member of the `Literal` type `choices`."""
    if value is not None and value not in get_args(choices):
        raise InputError(f"{parameter} must be one of {', '.join(get_args(choices))}, not {value!r}")


def _convert_fields(config: Any, convert: Callable[[Any], Any], *names: str) -> None:
    for name in names:
        object.__setattr__(config, name, convert(getattr(config, name)))


@contextmanager
def require_extra(name: str) -> Iterator[None]:
    """Report a failed import as the missing extra `name`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed; install the {name} extra, as with pip install '.[{name}]'"
        ) from None


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The parallel text, the graph and the names.

    Attributes:
        source_lang: The source language code, which is also the suffix of the source files.
        target_lang: The target language code, which is also the suffix of the target files.
        train: Training corpora: the PREFIX of PREFIX.en and PREFIX.de, or a .tsv, .csv or .tmx file.
        valid: The validation corpus, in any of the training formats.
        test: Test corpora, in any of the training formats.
        graph: Graph files, which are merged.
        names: Tables of entity, source name and, optionally, target name.
        embeddings: Entity vectors: a model from `kge train` or `graph train`, or an .npz from `kge export`.
            Trained if omitted.
        entity_model: What run trains for entity vectors: ComplEx, or a Transformer as in the paper.
        graph_model: For the method subword, a model from `graph train` or an earlier run. Its SentencePiece
            model is reused. With `pretrained`, it must have been trained on that model's tokens.
        subword_scope: Which subword tokens get graph model vectors: those of names (linked or not), or all.
        spm: A SentencePiece model to reuse. Trained if omitted.
        vocab_size: The maximum number of subword tokens, or of words in a word-level vocabulary.
        word_level: For the method kg, use words instead of subword tokens, like the paper's KG-NMT.
        ner: A trained spaCy pipeline; only the mentions that it finds are linked.
        hints: Add a hint, the target name, after each linked mention. It is a soft constraint, or a hard
            constraint if it comes from a short names file. The papers use no hints.
        pretrained: The name or directory of a Hugging Face translation model to fine-tune.
    """

    source_lang: Annotated[str, Parameter(alias="-s")]
    target_lang: Annotated[str, Parameter(alias="-t")]
    train: _TableSources
    valid: Annotated[Path, _SkipValidation()]
    test: _TableSources = ()
    graph: _TableSources = ()
    names: _TableSources = ()
    embeddings: Path | None = None
    graph_model: Path | None = None
    subword_scope: Scope = "names"
    spm: Path | None = None
    vocab_size: Annotated[int | None, Gt(0)] = None
    word_level: bool = False
    ner: str | None = None
    hints: Annotated[bool, Parameter(negative="--no-hints")] = True
    pretrained: str | None = None
    entity_model: EntityModel = "complex"

    def __post_init__(self) -> None:
        _convert_fields(self, _to_table_paths, "train", "test")
        _convert_fields(self, _to_table_path, "valid")
        _convert_fields(self, to_table_sources, "graph", "names")
        _convert_fields(self, lambda path: Path(path) if path else None, "embeddings", "graph_model", "spm")
        _convert_fields(self, lambda name: name and str(name), "pretrained", "ner")
        validate_fields(self)
        if self.pretrained and (self.spm or self.vocab_size or self.word_level):
            raise InputError("`pretrained` has its own tokenizer; omit `spm`, `vocab_size` and `word_level`")
        if self.source_lang == self.target_lang:
            raise InputError("`source_lang` and `target_lang` must differ, since they are the file suffixes")
        if self.embeddings and not self.graph:
            raise InputError("`embeddings` needs the `graph` that they were trained on")

    @property
    def splits(self) -> dict[str, Files]:
        """The corpora by fairseq's split names: train, valid, test, test1, test2, ..."""
        tests = {f"test{index or ''}": (corpus,) for index, corpus in enumerate(self.test)}
        return {"train": self.train, "valid": (self.valid,), **tests}

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang

    @property
    def default_method(self) -> Method:
        return "kg" if self.pretrained else "tag"

    @property
    def ner_directory(self) -> Path | None:
        """`ner` as a directory, or None if it is the name of an installed pipeline."""
        return Path(self.ner) if self.ner and Path(self.ner).is_dir() else None


@dataclass(frozen=True, kw_only=True)
class GraphInputs:
    """A graph, and how to tokenize its entity names.

    Attributes:
        graph: A directory of train, valid and test files; or files, which are merged and then split.
        names: Tables of entity and name. The model uses each entity's first name.
        source_lang: The language of the names to read from an RDF graph.
        spm: The translation model's SentencePiece model. If omitted, one is trained on the names.
        vocab_size: The maximum number of subword tokens.
        whole_entities: Represent each entity as one token instead of the subword tokens of its name.
        pretrained: A Hugging Face translation model whose subword tokens to use instead of `spm`.
    """

    graph: _TableSources
    names: _TableSources = ()
    source_lang: Annotated[str, Parameter(alias="-s")] = "en"
    spm: Path | None = None
    vocab_size: Annotated[int, Gt(0)] = 4000
    whole_entities: bool = False
    pretrained: str | None = None

    def __post_init__(self) -> None:
        _convert_fields(self, to_table_sources, "graph", "names")
        _convert_fields(self, lambda path: Path(path) if path else None, "spm")
        _convert_fields(self, lambda name: name and str(name), "pretrained")
        validate_fields(self)
        if self.pretrained and (self.spm or self.whole_entities):
            raise InputError("`pretrained` has its own tokenizer; omit `spm` and `whole_entities`")
        if self.spm and self.whole_entities:
            raise InputError("`whole_entities` uses no subword tokens; omit `spm`")


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The training time, the model size and the hardware.

    Attributes:
        max_minutes: The training time of each method, and the limit for each graph stage; 30 unless a number
            of updates is given. It is converted to one number of updates for all methods.
        updates: The number of updates for each method, instead of a time limit.
        size: The model size; by default chosen from the hardware, the corpus size and the time limit.
        seed: The random seed for training.
        processes: The number of data-parallel training processes. Each uses one GPU, or an equal part of the
            CPU cores. For several machines, start the command with torchrun instead.
        jobs: For run, the number of methods to train concurrently, each on an equal part of the CPU cores.
        device: The device for training and testing; by default the GPU, if any. A run may resume on another.
    """

    max_minutes: Annotated[float | None, Gt(0), Lt(inf)] = None
    updates: Annotated[int | None, Gt(0)] = None
    size: Size | None = None
    seed: Annotated[int, Ge(0)] = 1
    processes: Annotated[int, Gt(0)] = 1
    jobs: Annotated[int, Gt(0)] = 1
    device: Device | None = None

    def __post_init__(self) -> None:
        validate_fields(self)
        if self.max_minutes is not None and self.updates is not None:
            raise InputError("pass `max_minutes` or `updates`, not both")

    @property
    def settings(self) -> dict[str, Any]:
        """The fields that must not change when a run resumes."""
        return {name: value for name, value in asdict(self).items() if name not in ("jobs", "device")}

    @property
    def minutes(self) -> float | None:
        return None if self.updates else self.max_minutes or 30
