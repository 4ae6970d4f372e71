"""The embedding models, one module each."""

from kge.models.base import Model, ModelConfig
from kge.models.complex import ComplEx
from kge.models.distmult import DistMult
from kge.models.hake import HAKE
from kge.models.rotate import RotatE
from kge.models.transe import TransE

# Lazy, because PolyE imports torch.
lazy from kge.models.polye import PolyE
lazy from kge.models.polye_complex import ComplExPolyE
lazy from kge.models.polye_members import MemberPolyE
lazy from kge.models.polye_per_relation import PerRelationPolyE

# The link prediction models.
MODELS: dict[str, type[Model]] = {
    "complex": ComplEx,
    "distmult": DistMult,
    "hake": HAKE,
    "rotate": RotatE,
    "transe": TransE,
}


def get_model_class(config: ModelConfig) -> type[Model]:
    if config.model != "polye":
        return MODELS[config.model]
    variants: dict[str, type[Model]] = {
        "complex": ComplExPolyE,
        "members": MemberPolyE,
        "per-relation": PerRelationPolyE,
    }
    return variants.get(config.projection, PolyE)
