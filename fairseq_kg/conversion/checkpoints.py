"""Loading and averaging of fairseq checkpoints."""

import pickle
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from fairseq_kg.models.kg_pretrained import KGPretrained
from fairseq_kg.models.kg_transformer import KGTransformer
from fairseq_kg.patches.checkpoints import allow_checkpoint_types
from fairseq_kg.tasks.base import KGTask
from kge.errors import InputError
from kge.utils.checksums import verify_archive


def load_averaged_model(task: KGTask, checkpoints: Sequence[Path]) -> Any:
    """Build the model for `task` with the averages of the parameters in `checkpoints`."""
    args, first_state_dict = _read_checkpoint(checkpoints[0])
    model_class = KGPretrained if task.is_pretrained else KGTransformer
    if (args.arch == "kg_pretrained") != task.is_pretrained:
        raise InputError("the checkpoint was not trained on this data-bin", checkpoints[0])
    model = model_class.build_model(args, task).eval()
    averages = {name: torch.zeros_like(weights) for name, weights in model.named_parameters()}
    for path in checkpoints:
        try:
            model.load_state_dict(first_state_dict if path == checkpoints[0] else _read_checkpoint(path)[1])
        except RuntimeError:
            raise InputError(f"its architecture differs from that of {checkpoints[0]}", path) from None
        for name, weights in model.named_parameters():
            if not weights.isfinite().all():
                raise InputError("its weights contain NaN or infinity", path)
            averages[name] += weights.detach() / len(checkpoints)
    for name, weights in model.named_parameters():
        weights.data = averages[name]
    return model


def _read_checkpoint(path: Path) -> tuple[Namespace, dict[str, torch.Tensor]]:
    verify_archive(path)
    allow_checkpoint_types()  # a caller's `safe_globals` block removes its types on exit
    with path.open("rb") as file:
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)
            args, weights = state["cfg"]["model"], state["model"]
            weights["data_digests"]  # raises KeyError for any other model
        except pickle.UnpicklingError, RuntimeError, OSError, EOFError, LookupError, TypeError:
            raise InputError("the file is damaged or is not a fairseq-kg checkpoint", path) from None
    return args, weights
