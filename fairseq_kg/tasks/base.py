"""The base class of both tasks: detokenized output, the fused loss and mixed-precision training."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from fairseq_kg.criterions.fused_cross_entropy import enable_fused_loss
from fairseq_kg.data.datasets import Sample
from fairseq_kg.data.text_dictionary import TextCodec, TextDictionary
from kge.utils.devices import has_native_bfloat16

ABSENT_FILE_DIGEST = "00" * 32


@dataclass
class KGTaskConfig(TranslationConfig):
    cpu_float32: bool = field(
        default=False, metadata={"help": "train in float32 even on a CPU with native bfloat16 support"}
    )
    gpu_bfloat16: bool = field(
        default=False,
        metadata={"help": "use bfloat16 mixed precision on a GPU; checkpoints still resume on a CPU"},
    )


class KGTask(TranslationTask, ABC):
    has_hints = is_pretrained = False

    def __init__(self, cfg: Any, codec: TextCodec):
        dictionary = TextDictionary(codec)
        super().__init__(cfg, dictionary, dictionary)
        self.directory = Path(cfg.data)

    @abstractmethod
    def compute_fingerprints(self) -> dict[Path, str]:
        """Return a SHA-256 hex digest for each data file that the weights depend on."""

    def compute_equivalent_fingerprints(self) -> set[str]:
        """Return the digests that a checkpoint may have instead of one from `compute_fingerprints`."""
        return set()

    def load_entity_vectors(self) -> Tensor | None:
        return None

    def build_criterion(self, cfg: Any, *args: Any, **kwargs: Any) -> Any:
        return enable_fused_loss(super().build_criterion(cfg, *args, **kwargs))

    def train_step(self, sample: Sample, model: Any, criterion: Any, *args: Any, **kwargs: Any) -> Any:
        """Run matrix products in bfloat16 where enabled. Weights, sums and validation stay in float32."""
        on_gpu = sample["target"].is_cuda
        if on_gpu and self.cfg.gpu_bfloat16 and torch.cuda.is_bf16_supported(including_emulation=False):
            criterion = torch.autocast("cuda", torch.bfloat16)(criterion)
        elif not on_gpu and not self.cfg.cpu_float32 and has_native_bfloat16():
            # The default attention kernel's backward pass is slow in bfloat16.
            criterion = torch.autocast("cpu", torch.bfloat16)(sdpa_kernel(SDPBackend.MATH)(criterion))
        return super().train_step(sample, model, criterion, *args, **kwargs)
