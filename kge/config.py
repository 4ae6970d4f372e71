"""The options of training and querying. `--help` is generated from them, so nothing heavy is imported."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Interval

from kge.errors import InputError
from kge.utils.validation import validate_fields

_MAX_INT32 = 2**31 - 1
_MAX_COEFFICIENTS = 12  # higher powers are indistinguishable in float32

ModelName = Literal["complex", "rotate", "hake", "transe", "distmult", "polye"]
LossName = Literal["softmax", "negative-sampling"]
OptimizerName = Literal["adagrad", "adam"]
ScheduleName = Literal["constant", "linear", "tenth"]
SubsamplingName = Literal["none", "base", "freq", "uniq"]
CountsName = Literal["cbs", "mbs", "mix"]
PositiveInt = Annotated[int, Interval(gt=0, le=_MAX_INT32)]
NonNegativeInt = Annotated[int, Interval(ge=0, le=_MAX_INT32)]
PositiveFloat = Annotated[float, Gt(0)]
NonNegativeFloat = Annotated[float, Ge(0)]

COMPLEX_PROJECTIONS = ("members", "complex")  # PolyE's projections that are built on a trained ComplEx
_QUERY_ANSWERING_OPTIONS = ("coefficients", "operators", "projection", "block_size", "stored_queries")
_LINK_PREDICTION_OPTIONS = (
    *("subsampling", "temperature", "anchor_negatives", "reciprocal"),
    *("n3", "l3", "relation_weight"),
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of a training run. The recipe supplies each one that is not set.

    Attributes:
        model: The embedding model; complex by default.
        recipe: fast derives the defaults from graph statistics and validation; paper uses the published ones.
        loss: The loss function.
        dim: The embedding dimension, in complex numbers for ComplEx and RotatE and in pairs for HAKE.
        negatives: Negative samples per example, or per batch for softmax (full softmax at the entity count).
        batch_size: Examples per step.
        steps: The maximum number of optimizer steps.
        max_minutes: The time limit for training and validation. It is converted to a stored step count.
        seed: The random seed for weight initialization and batch sampling.
        device: A torch device, such as cpu or cuda:1; by default the GPU if there is one.
        eval: Validate during training and test afterwards. If disabled, a single file is not split.
        rerank: Rerank with mined rules, which also give probabilities and reasons. The default, except for
            PolyE and the paper recipe. Set explicitly, it adds reranking to a finished run.
        labels: A file of entity identifiers and names, so that entities can be looked up by name.
            A kind or type column also gives their types.
        types: A file of entity identifiers and types, by which predictions can be restricted.
        subsampling: The subsampling scheme, which weights each loss term by its frequency.
        counts: Estimate frequencies from counts (cbs), from a sub-model (mbs), or from both (mix).
        sub_model: A trained model for mbs and mix, or a ComplEx for PolyE. By default one is trained first.
        alpha: The exponent of model-based frequencies.
        mix_ratio: The weight of mbs in mix, from 0 to 1.
        warm_start: A trained model to add the data to. Its settings are inherited, and a few facts change
            only the vectors that they touch, unless `steps` is set.
        rate: The learning rate.
        optimiser: The optimizer. Adagrad updates only the rows in a batch; Adam updates all of them.
        schedule: The learning rate schedule: constant, linear decay to 0, or a tenth after half the steps.
        gamma: The margin of the distance models, and of PolyE with negative sampling.
        temperature: The temperature of self-adversarial sampling; 0 weights all negative samples equally.
        anchor_negatives: The fraction of examples whose anchor entity is added as a hard negative.
        reciprocal: Learn a separate inverse of each relation for head prediction.
        n3: The weight of N3 regularization, on the embeddings in a batch.
        l3: The weight of L3 regularization, on all parameters.
        relation_weight: The weight of the auxiliary relation prediction loss.
        start_scale: The bound of the uniform weight initialization.
        patience: Stop after this many validations without improvement; 0 disables early stopping.
        coefficients: PolyE: the number of coefficients of each polynomial, from 2 to 12.
        operators: PolyE: compute minima and maxima at the Chebyshev nodes, or with the paper's networks.
        projection: PolyE: project a set with a trained ComplEx, through its members or its slopes (complex);
            or learn one layer for each relation, as the paper does, or one shared network.
        block_size: PolyE: the polynomials in each diagonal block of a per-relation layer. It divides `dim`,
            and `dim` itself gives a full matrix.
        stored_queries: PolyE: train on the query set's training split instead of sampling queries online.
        checkpoint_seconds: The checkpoint interval. It is extended for a model that is slow to save.
        tensorboard: Write TensorBoard logs to the tensorboard subdirectory of the output.
    """

    model: ModelName | None = None
    recipe: Literal["fast", "paper"] = "fast"
    loss: LossName | None = None
    dim: PositiveInt | None = None
    negatives: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    steps: PositiveInt | None = None
    max_minutes: PositiveFloat | None = None
    seed: NonNegativeInt = 0
    device: str | None = None
    eval: bool = True
    rerank: bool | None = None
    labels: Path | None = None
    types: Path | None = None
    subsampling: SubsamplingName | None = None
    counts: CountsName = "cbs"
    sub_model: Path | None = None
    alpha: NonNegativeFloat | None = None
    mix_ratio: Annotated[float, Interval(ge=0, le=1)] | None = None
    warm_start: Path | None = None
    rate: PositiveFloat | None = None
    optimiser: OptimizerName | None = None
    schedule: ScheduleName | None = None
    gamma: NonNegativeFloat | None = None
    temperature: NonNegativeFloat | None = None
    anchor_negatives: NonNegativeFloat | None = None
    reciprocal: bool | None = None
    n3: NonNegativeFloat | None = None
    l3: NonNegativeFloat | None = None
    relation_weight: NonNegativeFloat | None = None
    start_scale: PositiveFloat | None = None
    patience: NonNegativeInt | None = None
    coefficients: Annotated[int, Interval(ge=2, le=_MAX_COEFFICIENTS)] | None = None
    operators: Literal["nodes", "networks"] | None = None
    projection: Literal["members", "complex", "per-relation", "network"] | None = None
    block_size: PositiveInt | None = None
    stored_queries: bool | None = None
    checkpoint_seconds: NonNegativeFloat = 30
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.device is not None:
            object.__setattr__(self, "device", str(self.device))  # accepts a `torch.device`
        validate_fields(self)
        for name in _LINK_PREDICTION_OPTIONS if self.trains_on_queries else _QUERY_ANSWERING_OPTIONS:
            if getattr(self, name) is not None:
                qualifier = "not" if self.trains_on_queries else "only"
                raise InputError(f'`{name}` is {qualifier} for `model="polye"`')
        if self.trains_on_queries and self.rerank:
            raise InputError('`rerank` is not for `model="polye"`')
        if self.trains_on_queries and self.counts != "cbs":
            raise InputError('`counts` is not for `model="polye"`')
        if self.mix_ratio is not None and self.counts != "mix":
            raise InputError('`mix_ratio` requires `counts="mix"`')
        if self.alpha is not None and self.counts == "cbs":
            raise InputError('`alpha` requires `counts="mbs"` or `counts="mix"`')
        if self.sub_model is not None and not self.needs_sub_model:
            raise InputError("`sub_model` requires `counts` mbs or mix, or a `projection` built on a ComplEx")
        if self.builds_on_complex and (conflict := self._find_complex_projection_conflict()):
            raise InputError(f'`projection="{self.projection}"` is incompatible with {conflict}')
        if self.counts != "cbs" and self.subsampling == "none":
            raise InputError(f'`counts="{self.counts}"` requires `subsampling` base, freq or uniq')

    @property
    def trains_on_queries(self) -> bool:
        """Whether the training task is query answering instead of link prediction."""
        return self.model == "polye"

    @property
    def reranks(self) -> bool:
        return (self.recipe == "fast" and not self.trains_on_queries) if self.rerank is None else self.rerank

    @property
    def needs_sub_model(self) -> bool:
        return self.counts != "cbs" or self.builds_on_complex

    @property
    def builds_on_complex(self) -> bool:
        """Whether the projection needs a ComplEx, as PolyE's default does unless an option conflicts."""
        if self.projection:
            return self.projection in COMPLEX_PROJECTIONS
        return self.trains_on_queries and not self._find_complex_projection_conflict()

    def _find_complex_projection_conflict(self) -> str | None:
        conflicts = {
            '`recipe="paper"`': self.recipe == "paper",
            '`loss="negative-sampling"`': self.loss == "negative-sampling",
            '`operators="networks"`': self.operators == "networks",
            "`coefficients` below 4": self.coefficients in (2, 3),
            "`start_scale`": self.start_scale,
            "`block_size`": self.block_size,
            "an odd `dim`": (self.dim or 0) % 2,
            "`warm_start`; warm-start the ComplEx, and pass that as `sub_model`": self.warm_start,
        }
        return next((description for description, is_present in conflicts.items() if is_present), None)


@dataclass(frozen=True, kw_only=True)
class QueryOptions:
    """The options of logical query answering.

    Attributes:
        engine: Fuzzy logic over any model's link scores, or PolyE's operators (a PolyE model's default).
        beam: Fuzzy engine: the beam size, or how many top entities are expanded by prediction at each hop.
        negation_scale: Fuzzy engine: the weight of a predicted triple under a negation.
    """

    engine: Literal["fuzzy", "polye"] | None = None
    beam: Annotated[int, Gt(0)] = 256
    negation_scale: PositiveFloat = 4.0

    def __post_init__(self) -> None:
        validate_fields(self)
