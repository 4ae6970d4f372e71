"""The base class that ties a checkpoint to the data-bin that it was trained on."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from fairseq.models import BaseFairseqModel
from torch import Tensor

from kge.errors import InputError


class DataBoundModel(BaseFairseqModel):
    """Rejects weights trained with another method, vocabulary or entity table, even of the same size."""

    supports_source_features = True
    data_digests: Tensor  # [file_count, 32]

    def register_fingerprints(self, fingerprints: dict[Path, str], equivalents: Collection[str] = ()) -> None:
        """Store SHA-256 hex digests by file in the state dict. Loading also accepts `equivalents`."""
        self.data_files, self._equivalent_digests = list(fingerprints), equivalents
        digests = [list(bytes.fromhex(digest)) for digest in fingerprints.values()]
        self.register_buffer("data_digests", torch.tensor(digests, dtype=torch.uint8))

    def load_state_dict(self, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        stored_digests = state_dict.get("data_digests", self.data_digests).cpu()
        if len(stored_digests) != len(self.data_files):
            raise InputError("the checkpoint was trained for the other task, not for this kind of data-bin")
        for path, stored, expected in zip(
            self.data_files, stored_digests, self.data_digests.cpu(), strict=True
        ):
            if not stored.equal(expected) and bytes(stored.tolist()).hex() not in self._equivalent_digests:
                raise InputError(
                    "the checkpoint was not trained with this file; use its original data-bin", path
                )
        return super().load_state_dict(state_dict, *args, **kwargs)
