"""kg_pretrained: a data-bin's Hugging Face model, whose encoder also reads entities and roles."""

from argparse import ArgumentParser, Namespace
from typing import Any

import torch
from fairseq.models import (
    FairseqEncoder,
    FairseqEncoderDecoderModel,
    FairseqIncrementalDecoder,
    register_model,
    register_model_architecture,
)
from torch import Tensor

from fairseq_kg.data import data_bin
from fairseq_kg.modules.data_bound_model import DataBoundModel
from fairseq_kg.modules.hub_model import HubModel
from fairseq_kg.modules.source_features import (
    FEATURE_DEFAULTS,
    SourceFeatures,
    add_feature_args,
    remove_hidden_tokens,
)
from fairseq_kg.tokenization import tokens
from kge.errors import InputError

_MASKED_LOGIT = -1e4  # for tokens outside the model's vocabulary; finite, for label smoothing
# Relative to the embeddings' magnitude (23 in T5). The fine-tuning rate alone leaves the vectors no effect.
_FEATURE_RATE = 64

type EncoderOutput = dict[str, Tensor]


def _build_hub_ids(task: Any) -> Tensor:
    """Map each dictionary ID to the Hugging Face model's ID, or to its padding ID if it has none."""
    token_ids = task.annotator.tokenizer.token_ids
    hub_ids = torch.full((len(task.target_dictionary),), token_ids.index(tokens.PAD))
    hub_ids[token_ids] = torch.arange(len(token_ids))
    return hub_ids


class PretrainedEncoder(FairseqEncoder):
    hub_ids: Tensor

    def __init__(self, hub_model: HubModel, task: Any, args: Namespace):
        super().__init__(task.source_dictionary)
        self.stack, self.position_count = hub_model.model.get_encoder(), hub_model.max_positions
        embedding_rms = self.stack.embed_tokens.weight.detach().square().mean().sqrt().item()
        self.features = SourceFeatures(task, hub_model.config.d_model, args, _FEATURE_RATE * embedding_rms)
        self.register_buffer("hub_ids", _build_hub_ids(task), persistent=False)

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **kwargs: Any) -> EncoderOutput:
        source, embed_tokens = remove_hidden_tokens(src_tokens), self.stack.embed_tokens
        embeddings = torch.nn.functional.embedding(
            self.hub_ids[tokens.get_token_id(source)], embed_tokens.weight
        )
        scale = getattr(embed_tokens, "embed_scale", getattr(self.stack, "embed_scale", 1))
        mask = (source != tokens.PAD).long()
        states = self.stack(inputs_embeds=self.features(embeddings, source) * scale, attention_mask=mask)
        return {"states": states.last_hidden_state, "mask": mask}

    def reorder_encoder_out(self, encoder_out: EncoderOutput, new_order: Tensor) -> EncoderOutput:
        return {name: tensor.index_select(0, new_order) for name, tensor in encoder_out.items()}

    def max_positions(self) -> int:
        return self.position_count


class PretrainedDecoder(FairseqIncrementalDecoder):
    hub_ids: Tensor
    start_ids: Tensor

    def __init__(self, hub_model: HubModel, task: Any):
        super().__init__(task.target_dictionary)
        self.model, self.position_count = hub_model.model, hub_model.max_positions
        self.register_buffer("hub_ids", _build_hub_ids(task), persistent=False)
        prefix = self.hub_ids[list(task.annotator.tokenizer.output_prefix)].tolist()
        self.register_buffer(
            "start_ids", torch.tensor([hub_model.config.decoder_start_token_id, *prefix]), persistent=False
        )

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: EncoderOutput,
        incremental_state: Any = None,
        **kwargs: Any,
    ) -> tuple[Tensor, None]:
        """Return logits [batch, length, vocabulary_size]; with a cache, only for the last position."""
        inputs = torch.cat(
            [self.start_ids.expand(len(prev_output_tokens), -1), self.hub_ids[prev_output_tokens[:, 1:]]], 1
        )
        cache = incremental_state and incremental_state.get("cache")
        outputs = self.model(
            encoder_outputs=(encoder_out["states"],),
            attention_mask=encoder_out["mask"],
            decoder_input_ids=inputs[:, -1:] if cache else inputs,
            cache=cache or None,
            use_cache=incremental_state is not None,
        )
        if incremental_state is not None:
            incremental_state["cache"] = outputs.cache
        logits = outputs.logits[:, -prev_output_tokens.shape[1] :].index_select(-1, self.hub_ids)
        return logits.masked_fill_(self.hub_ids == self.hub_ids[tokens.PAD], _MASKED_LOGIT), None

    def reorder_incremental_state(self, incremental_state: Any, new_order: Tensor) -> None:
        if "cache" in incremental_state:
            incremental_state["cache"].reorder_cache(new_order)

    def max_positions(self) -> int:
        return self.position_count - len(self.start_ids)


@register_model("kg_pretrained")
class KGPretrained(DataBoundModel, FairseqEncoderDecoderModel):
    hub_model: HubModel

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        add_feature_args(parser)
        parser.add_argument("--dropout", type=float, help="dropout rate; defaults to the pretrained model's")

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> KGPretrained:
        if not getattr(task, "is_pretrained", False):
            raise InputError(
                "kg_pretrained requires --task kg_translation and data from `prepare --pretrained`"
            )
        hub_model = HubModel(str(task.directory / data_bin.PRETRAINED_DIRECTORY), args.dropout)
        model = cls(PretrainedEncoder(hub_model, task, args), PretrainedDecoder(hub_model, task))
        model.hub_model = hub_model
        model.register_fingerprints(task.compute_fingerprints())
        return model


@register_model_architecture("kg_pretrained", "kg_pretrained")
def _set_architecture_defaults(args: Namespace) -> None:
    vars(args).update(FEATURE_DEFAULTS | {"dropout": None} | vars(args))
