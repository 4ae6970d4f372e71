"""The bit layout of a packed token, and the reserved token IDs.

fairseq rebuilds samples from token tensors alone, so all annotations are packed into the tokens. A source
token is an int64: the token ID in bits 0-23, the role in 24-25, flags in 26-28 and the entity row above.
Hidden tokens are removed before the model's forward pass; only postprocessing reads them.
"""

from collections.abc import Iterable
from typing import Any, Final

# Every vocabulary starts with fairseq's four special tokens, the tags and the 256 byte tokens.
BOS, PAD, EOS, UNK = range(4)
TAGS = range(4, 12)
BYTES = range(TAGS.stop, TAGS.stop + 256)
SPACE = BYTES[ord(" ")]

_ROLE_SHIFT, _ENTITY_SHIFT = 24, 29

# Plain text, a source mention, the target name that follows it, and a pretrained model's prompt.
ROLES = TEXT, MENTION, NAME, PROMPT = range(4)

# Flags, combined with a token by `|`.
HIDDEN: Final = 4 << _ROLE_SHIFT
HARD_CONSTRAINT: Final = 8 << _ROLE_SHIFT  # on a target name that the output must contain
UNKNOWN_BYTES: Final = 16 << _ROLE_SHIFT  # on the out-of-vocabulary bytes that follow an UNK

Tokens = Any  # an int, or an array or tensor of them


def pack_tokens(token_ids: Iterable[int], role: int = TEXT, entity: int = 0, flags: int = 0) -> list[int]:
    """Add features to `token_ids`. `entity` is a row of the entity table, whose row 0 is the null feature."""
    features = role << _ROLE_SHIFT | entity << _ENTITY_SHIFT | flags
    return [token_id | features for token_id in token_ids]


def set_token_feature_rows(token_ids: Iterable[int]) -> list[int]:
    """Set each token's entity row to its ID. The `subword` method's table has one row per token ID."""
    return [token_id | get_token_id(token_id) << _ENTITY_SHIFT for token_id in token_ids]


def get_token_id(tokens: Tokens) -> Tokens:
    return tokens & ((1 << _ROLE_SHIFT) - 1)


def get_role(tokens: Tokens) -> Tokens:
    return (tokens >> _ROLE_SHIFT) & (len(ROLES) - 1)


def get_entity_row(tokens: Tokens) -> Tokens:
    return tokens >> _ENTITY_SHIFT


def is_visible(tokens: Tokens) -> Tokens:
    return (tokens & (HIDDEN | UNKNOWN_BYTES)) == 0


def filter_visible(tokens: Iterable[int]) -> list[int]:
    return list(filter(is_visible, tokens))
