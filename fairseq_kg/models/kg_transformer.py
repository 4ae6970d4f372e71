"""kg_transformer: fairseq's Transformer, whose encoder also reads each token's entity vector."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import (
    TransformerConfig,
    TransformerEncoderBase,
    TransformerModel,
    base_architecture,
)
from torch import Tensor, nn

from fairseq_kg.modules.data_bound_model import DataBoundModel
from fairseq_kg.modules.source_features import (
    FEATURE_DEFAULTS,
    SourceFeatures,
    add_feature_args,
    remove_hidden_tokens,
)
from fairseq_kg.tokenization import tokens
from kge.errors import InputError


class KGEncoder(TransformerEncoderBase):
    features: SourceFeatures

    def forward(
        self, src_tokens: Tensor, src_lengths: Tensor | None = None, return_all_hiddens: bool = False
    ) -> Any:
        is_visible = tokens.is_visible(src_tokens)
        # Positional embeddings skip padding at any index, so masked hidden tokens have no effect.
        source = src_tokens.masked_fill(~is_visible, tokens.PAD)
        if self.training and not is_visible.all():
            # Otherwise one tag would lengthen the whole batch. Decoding keeps the indices for alignments.
            source = remove_hidden_tokens(source)
        token_ids = tokens.get_token_id(source)
        embeddings = self.features(self.embed_tokens(token_ids), source)
        return super().forward(token_ids, src_lengths, return_all_hiddens, embeddings)


# Registered with no dataclass: with one, hydra crashes or ignores the size flags.
@register_model("kg_transformer")
class KGTransformer(DataBoundModel, TransformerModel):
    @classmethod
    def hub_models(cls) -> dict[str, str]:
        return {}

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        add_feature_args(parser)

    @classmethod
    def build_encoder(cls, args: Any, src_dict: Any, embed_tokens: nn.Embedding) -> KGEncoder:
        return KGEncoder(TransformerConfig.from_namespace(args), src_dict, embed_tokens)

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> KGTransformer:
        if not hasattr(task, "compute_fingerprints"):
            raise InputError("kg_transformer requires --task kg_translation or --task kg_seq2seq")
        model = super().build_model(args, task)
        model.encoder.features = SourceFeatures(task, model.encoder.embed_tokens.embedding_dim, args)
        model.register_fingerprints(task.compute_fingerprints(), task.compute_equivalent_fingerprints())
        return model

    @property
    def has_linear_output(self) -> bool:
        """Whether the logits are one matrix product, which the loss can be fused with."""
        return self.decoder.adaptive_softmax is None


def _set_architecture_defaults(
    args: Namespace, layer_count: int, embed_dim: int, head_count: int, pre_norm: bool, dropout: float = 0.1
) -> None:
    def set_defaults(**values: Any) -> None:
        vars(args).update(values | vars(args))

    set_defaults(encoder_layers=layer_count, encoder_embed_dim=embed_dim, encoder_attention_heads=head_count)
    set_defaults(encoder_ffn_embed_dim=4 * args.encoder_embed_dim, encoder_normalize_before=pre_norm)
    set_defaults(decoder_layers=layer_count, decoder_attention_heads=args.encoder_attention_heads)
    set_defaults(
        decoder_normalize_before=args.encoder_normalize_before, share_all_embeddings=True, dropout=dropout
    )
    set_defaults(**FEATURE_DEFAULTS)
    base_architecture(args)


def get_architecture(args: Namespace) -> dict[str, Any]:
    """Return the model's hyperparameters from the arguments of a training run."""
    _set_architecture_defaults(
        defaults := Namespace(), layer_count=1, embed_dim=1, head_count=1, pre_norm=True
    )
    names = [*vars(defaults), "max_source_positions", "max_target_positions"]
    return {
        name: value for name in names if isinstance(value := getattr(args, name), int | float | str | None)
    }


# The two CPU sizes use pre-norm, which converges faster early on. Base and big follow Vaswani et al.
for _name, _set_defaults in {
    "kg_transformer_tiny": partial(
        _set_architecture_defaults, layer_count=2, embed_dim=128, head_count=4, pre_norm=True
    ),
    "kg_transformer": partial(
        _set_architecture_defaults, layer_count=3, embed_dim=256, head_count=4, pre_norm=True
    ),
    "kg_transformer_base": partial(
        _set_architecture_defaults, layer_count=6, embed_dim=512, head_count=8, pre_norm=False
    ),
    "kg_transformer_big": partial(
        _set_architecture_defaults, layer_count=6, embed_dim=1024, head_count=16, pre_norm=False, dropout=0.3
    ),
}.items():
    register_model_architecture("kg_transformer", _name)(_set_defaults)
