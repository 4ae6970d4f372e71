"""One class for each translation method, holding everything that differs between methods."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from fairseq_kg import linking
from fairseq_kg.config import Inputs, Method
from fairseq_kg.tokenization.tokens import pack_tokens, set_token_feature_rows
from kge.errors import InputError

log = logging.getLogger(__name__)


class VectorStages(Protocol):
    """The pipeline stages that train vectors. Each does nothing if its vectors are already available."""

    def train_entity_embeddings(self) -> None: ...

    def train_graph_model(self) -> None: ...


class TranslationMethod:
    """The base class. Its defaults attach an entity vector to every token of a linked mention."""

    name: ClassVar[Method]
    uses_mentions: ClassVar[bool] = True  # if so, it can show hints, and its model must read token features
    uses_token_vectors: ClassVar[bool] = False  # the vector table has a row per subword token, not per entity
    always_constrains: ClassVar[bool] = False  # it enforces target names even without hints
    supports_word_level: ClassVar[bool] = False

    def validate_inputs(self, inputs: Inputs) -> None:
        """Raise `InputError` if `inputs` lacks something that this method requires."""

    def validate_control(self, inputs: Inputs) -> None:
        """Raise `InputError` if this method has no vectors to shuffle."""
        if not inputs.graph:
            raise InputError(f"{self.name} has no vectors to shuffle without `graph`")

    def validate_prepare_inputs(self, inputs: Inputs) -> None:
        """Raise `InputError` if `inputs` lacks a stage's output that `prepare` cannot produce itself."""
        if self.uses_mentions and inputs.entity_model == "transformer" and not inputs.embeddings:
            raise InputError("only `run` trains an `entity_model`; pass a graph model as `embeddings`")

    def run_vector_stages(self, stages: VectorStages) -> None:
        """Run those of `stages` that produce this method's vectors."""
        stages.train_entity_embeddings()

    def get_stage_key(self, inputs: Inputs, index_directory: Path | None) -> Any:
        """Return this method's part of the data-bin stage key. Changing it invalidates stored runs."""
        return index_directory, self._get_vector_key(inputs), inputs.ner_directory or inputs.ner, inputs.hints

    def _get_vector_key(self, inputs: Inputs) -> Any:
        return inputs.embeddings

    def find_mentions(
        self, linker: linking.Linker, lines: Sequence[str], annotates_all_tokens: bool
    ) -> Iterator[list[linking.Mention]]:
        """Yield the mentions to annotate in each of `lines`."""
        return linker.link_all(lines)

    def annotate_tokens(self, token_ids: list[int], entity_index: int, role: int, flags: int) -> list[int]:
        """Pack the `token_ids` of a mention or its hint with `role`, `flags` and their vector table row."""
        return pack_tokens(token_ids, role, entity_index + 1, flags)


class PlainMethod(TranslationMethod):
    """The baseline, with no linking and no vectors."""

    name = "plain"
    uses_mentions = False

    def validate_control(self, inputs: Inputs) -> None:
        raise InputError(f"{self.name} has no vectors to shuffle")

    def run_vector_stages(self, stages: VectorStages) -> None:
        pass

    def get_stage_key(self, inputs: Inputs, index_directory: Path | None) -> None:
        return None


class KGMethod(TranslationMethod):
    """Add each linked entity's vector to the tokens of its mention."""

    name = "kg"
    supports_word_level = True

    def validate_inputs(self, inputs: Inputs) -> None:
        if not (inputs.graph or (inputs.names and inputs.hints and not inputs.word_level)):
            raise InputError("the method kg needs `graph` or, for hints alone, `names`")


class TagMethod(TranslationMethod):
    """Replace each linked mention with a tag, which decoding replaces with the target name."""

    name = "tag"
    always_constrains = True

    def validate_inputs(self, inputs: Inputs) -> None:
        if inputs.pretrained and not inputs.hints:
            raise InputError("the method tag needs hints with `pretrained`; remove `hints=False`")
        if not (inputs.graph or inputs.names):
            raise InputError("the method tag needs `graph` or `names`")


class SubwordMethod(TranslationMethod):
    """Add a graph model's subword token embeddings to the tokens of names, linked or not."""

    name = "subword"
    uses_token_vectors = True

    def validate_inputs(self, inputs: Inputs) -> None:
        if not (inputs.graph or inputs.graph_model):
            raise InputError("the method subword needs `graph` or `graph_model`")

    def validate_control(self, inputs: Inputs) -> None:
        pass

    def validate_prepare_inputs(self, inputs: Inputs) -> None:
        if not inputs.graph_model:
            raise InputError(
                "the method subword needs `graph_model`, from `fairseq-kg graph train` or `fairseq-kg run`"
            )
        if not (inputs.subword_scope == "all" or inputs.graph or inputs.names or inputs.ner):
            log.warning("without `graph` or `names`, names are detected by capitalization alone")

    def run_vector_stages(self, stages: VectorStages) -> None:
        stages.train_graph_model()

    def _get_vector_key(self, inputs: Inputs) -> Any:
        return inputs.graph_model, inputs.subword_scope

    def find_mentions(
        self, linker: linking.Linker, lines: Sequence[str], annotates_all_tokens: bool
    ) -> Iterator[list[linking.Mention]]:
        # If all tokens get vectors, mentions serve only as hints, which need a link.
        return linker.link_all(lines) if annotates_all_tokens else linker.find_all_names(lines)

    def annotate_tokens(self, token_ids: list[int], entity_index: int, role: int, flags: int) -> list[int]:
        return pack_tokens(set_token_feature_rows(token_ids), role, 0, flags)


METHODS: dict[Method, TranslationMethod] = {
    method.name: method for method in (PlainMethod(), KGMethod(), TagMethod(), SubwordMethod())
}


def get_equivalent_methods(name: Method, hints: bool, pretrained: bool) -> tuple[Method, ...]:
    """Return the methods, including `name`, that train and decode exactly as `name` does.

    Args:
        name: A translation method.
        hints: Whether the data has hints, which requires target names and subword tokens. A hint
            includes a tag, so `kg` then has the tags that otherwise distinguish `tag`.
        pretrained: A pretrained model has no tags. Its `tag` method makes every constraint hard.
    """
    names = KGMethod.name, TagMethod.name
    return names if name in names and hints and not pretrained else (name,)


def validate_methods(inputs: Inputs, methods: Sequence[Method], controls: Sequence[Method] = ()) -> None:
    """Raise `InputError` unless `inputs` supports all `methods` and the shuffled `controls` among them."""
    if not methods or not set(methods) <= METHODS.keys():
        raise InputError(f"`methods` must be a list of names from {', '.join(METHODS)}, not {methods!r}")
    for name in methods:
        METHODS[name].validate_inputs(inputs)
    if inputs.word_level and not any(METHODS[name].supports_word_level for name in methods):
        raise InputError("`word_level` applies only to the method kg")
    for name in controls:
        if name not in methods:
            raise InputError(f"the control {name} needs {name} among the methods")
        METHODS[name].validate_control(inputs)
