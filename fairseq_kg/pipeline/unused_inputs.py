"""Refusing inputs that cannot affect a new run.

`prepare` accepts them, because the same inputs are commonly passed to it once for each method.
"""

from collections.abc import Sequence

from fairseq_kg.annotation.methods import METHODS
from fairseq_kg.config import GraphInputs, Inputs, Method
from kge.errors import InputError


def check_unused_run_inputs(inputs: Inputs, names: Sequence[Method]) -> None:
    """`graph`, `names` and `ner` are always used, to score names; `graph_model` supplies the tokenizer."""
    if inputs.vocab_size and not inputs.word_level and (inputs.spm or inputs.graph_model):
        raise _create_vocab_size_error("spm" if inputs.spm else "graph_model")
    methods = [METHODS[name] for name in names]
    uses_entity_vectors = any(method.uses_mentions and not method.uses_token_vectors for method in methods)
    if inputs.embeddings and not uses_entity_vectors:
        raise InputError("`embeddings` is used only by the methods kg and tag; remove it, or add one of them")
    if inputs.entity_model != Inputs.entity_model and (
        inputs.embeddings or not (uses_entity_vectors and inputs.graph)
    ):
        raise InputError(
            "`entity_model` is used only by kg and tag, with `graph` and no `embeddings`; remove it"
        )
    if inputs.subword_scope != Inputs.subword_scope and not any(
        method.uses_token_vectors for method in methods
    ):
        raise InputError("`subword_scope` is used only by the method subword; remove it, or add that method")


def check_unused_graph_inputs(inputs: GraphInputs) -> None:
    for parameter in ("spm", "whole_entities", "pretrained"):
        if inputs.vocab_size != GraphInputs.vocab_size and getattr(inputs, parameter):
            raise _create_vocab_size_error(parameter)


def _create_vocab_size_error(parameter: str) -> InputError:
    return InputError(f"`vocab_size` is not used with `{parameter}`, which fixes the vocabulary; remove it")
