"""A fairseq dictionary that converts between token IDs and detokenized text."""

from collections.abc import Iterable
from typing import Any, Protocol

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_kg.tokenization.tokens import EOS


class TextCodec(Protocol):
    def __len__(self) -> int: ...
    def decode(self, tokens: Iterable[int]) -> str: ...
    def encode_losslessly(self, text: str) -> list[int]: ...


class TextDictionary(Dictionary):
    """Detokenizes with `codec`, so fairseq's commands need neither --remove-bpe nor --tokenizer."""

    decodes_to_text = True

    def __init__(self, codec: TextCodec):
        super().__init__()
        self.codec = codec
        for token_id in range(len(self), len(codec)):
            self.add_symbol(str(token_id))

    def string(self, tensor: Tensor, *args: Any, **kwargs: Any) -> str:
        return "\n".join(map(self.codec.decode, torch.atleast_2d(tensor).tolist()))

    def encode_line(self, line: str, *args: Any, append_eos: bool = True, **kwargs: Any) -> Tensor:
        return torch.tensor(self.codec.encode_losslessly(" " + line) + [EOS] * append_eos)
