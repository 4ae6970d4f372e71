"""The SentencePiece tokenizer, and the word-level tokenizer of the paper's KG-NMT system."""

import re
import shutil
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TypedDict

import sentencepiece

from fairseq_kg.tokenization.tokens import BYTES, EOS, NAME, TAGS, UNK, get_role, get_token_id
from kge.errors import InputError
from kge.utils.listings import verify_file
from kge.utils.storage import read_json, write_file_atomically, write_json
from kge.utils.validation import parse_document

SPACE_MARK = "▁"
WORD_CACHE_SIZE = 1 << 17
# Concatenated protocol buffers are merged. This is normalizer_spec {add_dummy_prefix: false,
# remove_extra_whitespaces: false}, which lets any model encode a sentence span by span.
_PRESERVE_WHITESPACE_PROTO = b"\x1a\x04\x18\x00\x20\x00"
_MAX_TRAINING_LINES = 1_000_000
_WORDS_FORMAT = 1
_SPACE_DELIMITED_WORD = re.compile(" ?[^ ]+| ")
_WORD = re.compile(r" ?\w+| ?\S|\s")


class Tokenizer(ABC):
    """Converts between text and token IDs.

    Args:
        path: The file from which the subclass loads itself.
        vocabulary: The text of each token that follows the reserved IDs.
    """

    file_name: str
    has_byte_fallback = True
    # The tokens that a pretrained model requires before each source and before each output.
    prompt: Sequence[int] = ()
    output_prefix: Sequence[int] = ()

    def __init__(self, path: Path, vocabulary: Sequence[str]):
        self.path = path
        self._token_bytes = [
            *(b"<unk>" if token_id == UNK else b"" for token_id in range(TAGS.stop)),
            *(bytes([byte]) for byte in range(256)),
            *(text.encode(errors="surrogateescape") for text in vocabulary),
        ]

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Reload from `path` in a data loader worker, because the word caches cannot be pickled."""
        return type(self), (self.path,)

    def __len__(self) -> int:
        return len(self._token_bytes)

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """Return the token IDs of `text`, without adding or removing a space."""

    def encode_source(self, text: str) -> list[int]:
        """Return the model's whole input for `text` without annotations: the prompt, the text and EOS."""
        return [*self.prompt, *self.encode(" " + text), EOS]

    def encode_target(self, text: str) -> list[int]:
        return self.encode(text)

    def encode_as_unknown(self, text: str) -> list[int]:
        """Encode `text` as if it were out of vocabulary."""
        return encode_bytes(text)

    def encode_losslessly(self, text: str) -> list[int]:
        """Return token IDs that decode to exactly `text`, as required for names and references."""
        token_ids = self.encode(text)
        has_unknown = self.has_byte_fallback and UNK in token_ids
        is_lossless = not has_unknown and self.decode_bytes(token_ids) == text.encode()
        return token_ids if is_lossless else self.encode_as_unknown(text)

    def supports_character(self, character: str) -> bool:
        """Return whether the model can read and write `character`. Punctuation may be normalized."""
        token_ids = self.encode(character)
        is_punctuation = unicodedata.category(character).startswith("P")
        if self.has_byte_fallback:
            is_in_vocabulary = len(token_ids) == 1 and token_ids != [UNK]
            return character.isascii() or is_punctuation or is_in_vocabulary
        if character.isspace():
            return True
        return UNK not in token_ids and (is_punctuation or self.decode_bytes(token_ids) == character.encode())

    def decode(self, tokens: Iterable[int]) -> str:
        """Decode an output or a source to one line of text, skipping hints and the prompt."""
        text = self.decode_bytes(token for token in tokens if get_role(token) < NAME)
        return text.decode(errors="ignore").replace("\n", " ").strip()

    def decode_bytes(self, tokens: Iterable[int]) -> bytes:
        return b"".join(self._token_bytes[get_token_id(token)] for token in tokens)


def encode_bytes(text: str) -> list[int]:
    """Return the byte token for each UTF-8 byte of `text`."""
    return [BYTES[byte] for byte in text.encode()]


def load_sentencepiece(path: Path) -> sentencepiece.SentencePieceProcessor:
    """Load a SentencePiece model, with its whitespace normalization disabled."""
    verify_file(path)
    model_proto = path.read_bytes() + _PRESERVE_WHITESPACE_PROTO
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=model_proto)
    except RuntimeError, ValueError:
        raise InputError("the file is not a SentencePiece model", path) from None


class SentencePieceTokenizer(Tokenizer):
    file_name = "sentencepiece.model"

    def __init__(self, path: Path):
        self._model = model = load_sentencepiece(path)
        self._token_ids: list[int] = []  # indexed by SentencePiece's ID
        vocabulary: list[str] = []
        for index in range(len(model)):
            if model.is_byte(index):
                self._token_ids.append(BYTES[int(model.id_to_piece(index)[1:-1], 16)])
            elif model.is_control(index) or model.is_unknown(index):
                self._token_ids.append(UNK)
            else:
                self._token_ids.append(BYTES.stop + len(vocabulary))
                vocabulary.append(model.id_to_piece(index).replace(SPACE_MARK, " "))
        super().__init__(path, vocabulary)
        self._has_multiword_tokens = any(" " in text[1:] for text in vocabulary)
        self._encode_word = lru_cache(WORD_CACHE_SIZE)(self._encode_text)

    def encode(self, text: str) -> list[int]:
        if self._has_multiword_tokens:
            return self._encode_text(text)
        return list(chain.from_iterable(map(self._encode_word, _SPACE_DELIMITED_WORD.findall(text))))

    def _encode_text(self, text: str) -> list[int]:
        # SentencePiece would treat a literal SPACE_MARK in the text as a space.
        first, *rest = (
            [self._token_ids[index] for index in self._model.encode(part)] for part in text.split(SPACE_MARK)
        )
        return first + [token_id for part in rest for token_id in encode_bytes(SPACE_MARK) + part]

    @classmethod
    def copy_model(cls, model_path: Path, output_directory: Path) -> None:
        cls(model_path)  # validate first, so that an error names the user's file
        shutil.copyfile(model_path, output_directory / cls.file_name)

    @staticmethod
    def train_model(lines: Iterable[str], vocab_size: int, output_path: Path) -> None:
        """Train a BPE model of at most `vocab_size` subword tokens on `lines`."""
        sentencepiece.set_random_generator_seed(1)
        with write_file_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
            try:
                sentencepiece.SentencePieceTrainer.train(
                    sentence_iterator=iter(lines),
                    model_writer=file,
                    model_type="bpe",
                    vocab_size=vocab_size,
                    hard_vocab_limit=False,
                    byte_fallback=True,
                    normalization_rule_name="identity",
                    input_sentence_size=_MAX_TRAINING_LINES,
                    minloglevel=2,
                )
            except (RuntimeError, ValueError) as error:
                raise InputError(
                    f"SentencePiece cannot learn {vocab_size} subword tokens from this text: {error}"
                ) from None


class _WordsFile(TypedDict):
    format: int
    words: list[str]


class WordTokenizer(Tokenizer):
    """A vocabulary of the most frequent words. Every other word is UNK."""

    file_name = "words.json"

    def __init__(self, path: Path):
        words = parse_document(_WordsFile, read_json(path, _WORDS_FORMAT), path)["words"]
        self._word_ids = {word: token_id for token_id, word in enumerate(words, BYTES.stop)}
        super().__init__(path, words)

    def encode(self, text: str) -> list[int]:
        return [self._word_ids.get(word, UNK) for word in _WORD.findall(text)]

    def supports_character(self, character: str) -> bool:
        """A letter is always read as part of a word, which may be unknown for any reason."""
        return character.isalpha() or super().supports_character(character)

    @staticmethod
    def train_model(lines: Iterable[str], vocab_size: int, output_path: Path) -> None:
        """Write the `vocab_size` most frequent words of `lines`."""
        counts = Counter(word for line in lines for word in _WORD.findall(" " + line))
        words = [word for word, _ in counts.most_common(vocab_size)]
        write_json(output_path, _WordsFile(format=_WORDS_FORMAT, words=words))
