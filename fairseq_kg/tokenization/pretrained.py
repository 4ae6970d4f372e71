"""A pretrained model's tokenizer, with its token IDs offset past the reserved IDs of `tokens`."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TypedDict

from fairseq_kg.config import require_extra
from fairseq_kg.tokenization.tokenizers import (
    SPACE_MARK,
    WORD_CACHE_SIZE,
    Tokenizer,
    encode_bytes,
    load_sentencepiece,
)
from fairseq_kg.tokenization.tokens import BYTES, EOS, PAD, PROMPT, UNK, UNKNOWN_BYTES, pack_tokens
from kge.errors import InputError
from kge.utils.listings import verify_file
from kge.utils.storage import read_json
from kge.utils.validation import parse_document

FORMAT = 1
# A model has either a file of the `tokenizers` library, or a SentencePiece model for each side.
TOKENIZERS_FILE, SOURCE_FILE, TARGET_FILE = "tokenizer.json", "source.spm", "target.spm"
_WORD = re.compile(r"(\s*)(\S+)|(\s+)")
# OPUS-MT was trained on text with these replacements, so most of its vocabularies lack the originals.
_ASCII_PUNCTUATION = {
    **dict.fromkeys("‘’‚‹›´", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‐‑–—", "-"),
    "…": "...",
}
_BYTE_SUBWORD = re.compile("<0x([0-9A-F]{2})>")

type _Splitter = Callable[[str], list[str]]  # word -> subwords; out-of-vocabulary text is returned verbatim
type _WordEncoder = Callable[[str], list[int]]


class _VocabularyFile(TypedDict):
    """All IDs are the pretrained model's."""

    format: int
    pad: int
    eos: int
    unk: int
    prompt: list[int]
    output_prefix: list[int]
    pieces: list[str]  # indexed by ID; "" for a special token


class PretrainedTokenizer(Tokenizer):
    """Encodes out-of-vocabulary text as UNK followed by its bytes, which are hidden from the model."""

    file_name = "vocabulary.json"
    has_byte_fallback = False

    def __init__(self, path: Path):
        vocabulary = parse_document(_VocabularyFile, read_json(path, FORMAT), path)
        self.subwords = subwords = vocabulary["pieces"]
        special_ids = {vocabulary["pad"]: PAD, vocabulary["eos"]: EOS, vocabulary["unk"]: UNK}
        # The token ID for each of the pretrained model's IDs.
        self.token_ids = [special_ids.get(index, BYTES.stop + index) for index in range(len(subwords))]
        self.prompt = pack_tokens((self.token_ids[index] for index in vocabulary["prompt"]), PROMPT)
        self.output_prefix = [self.token_ids[index] for index in vocabulary["output_prefix"]]
        self._subword_ids = dict(zip(subwords, self.token_ids, strict=True))
        self._subword_ids.pop("", None)
        super().__init__(path, list(map(_decode_subword, subwords)))
        self._token_bytes[UNK] = b""
        self._source_encoder, self._target_encoder = map(self._build_encoder, _load_splitters(path.parent))
        self._punctuation_fallbacks = {
            ord(mark): ascii_form
            for mark, ascii_form in _ASCII_PUNCTUATION.items()
            if UNK in self._source_encoder(mark) and UNK not in self._source_encoder(ascii_form)
        }

    def encode(self, text: str) -> list[int]:
        """Typographic punctuation that the vocabulary lacks is encoded as its ASCII form."""
        text = text if text.isascii() else text.translate(self._punctuation_fallbacks)
        return _encode_words(text, self._source_encoder)

    def encode_target(self, text: str) -> list[int]:
        return _encode_words(text, self._target_encoder)

    def encode_as_unknown(self, text: str) -> list[int]:
        stripped = text.removeprefix(" ")
        byte_tokens = pack_tokens(encode_bytes(stripped), flags=UNKNOWN_BYTES)
        return [*self.encode(" " * (stripped != text)), UNK, *byte_tokens]

    def _build_encoder(self, split_word: _Splitter) -> _WordEncoder:
        def encode_subword(subword: str) -> list[int]:
            if subword in self._subword_ids:
                return [self._subword_ids[subword]]
            if subword == SPACE_MARK:
                return []
            return self.encode_as_unknown(subword.replace(SPACE_MARK, " "))

        @lru_cache(WORD_CACHE_SIZE)
        def encode_word(word: str) -> list[int]:
            first, *rest = (
                [token for subword in split_word(part) for token in encode_subword(subword)]
                for part in word.split(SPACE_MARK)
            )
            return first + [token for part in rest for token in self.encode_as_unknown(SPACE_MARK) + part]

        return encode_word


def _encode_words(text: str, encode_word: _WordEncoder) -> list[int]:
    """Encode word by word, collapsing runs of whitespace as the pretrained tokenizers do."""
    words = (" " * bool(leading or trailing) + word for leading, word, trailing in _WORD.findall(text))
    return list(chain.from_iterable(map(encode_word, words)))


def _decode_subword(subword: str) -> str:
    if match := _BYTE_SUBWORD.fullmatch(subword):
        return bytes.fromhex(match[1]).decode(errors="surrogateescape")
    return subword.replace(SPACE_MARK, " ")


def _load_splitters(directory: Path) -> tuple[_Splitter, _Splitter]:
    """Return the source and target subword splitters."""
    if not (path := directory / TOKENIZERS_FILE).exists():
        source, target = (load_sentencepiece(directory / name) for name in (SOURCE_FILE, TARGET_FILE))
        return source.encode_as_pieces, target.encode_as_pieces

    verify_file(path)
    with require_extra("pretrained"):
        import tokenizers

    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises no narrower type
        raise InputError(f"the file is damaged or truncated ({error})", path) from None
    unknown_token = getattr(tokenizer.model, "unk_token", None)

    def split_word(word: str) -> list[str]:
        # Bypass the full pipeline, which would add a prefix space and parse a literal "</s>" as EOS.
        stripped = word.removeprefix(" ")
        normalized = tokenizer.normalizer.normalize_str(stripped) if tokenizer.normalizer else stripped
        marked = SPACE_MARK * (stripped != word) + normalized.replace(" ", SPACE_MARK)
        return [
            marked.encode()[slice(*token.offsets)].decode() if token.value == unknown_token else token.value
            for token in tokenizer.model.tokenize(marked)
        ]

    return split_word, split_word
