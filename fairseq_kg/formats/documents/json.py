"""JSON string catalogues, which may have comments."""

import json
import re
from collections.abc import Iterator

from fairseq_kg.formats.documents.catalog_scalars import Scalar
from fairseq_kg.formats.documents.source_text import Edit
from fairseq_kg.formats.documents.string_catalogs import StringCatalog

# The json module reports no offsets, so it validates and decodes what this pattern locates.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|//[^\r\n]*|/\*.*?(?:\*/|\Z)|[][{},:]', re.DOTALL)


class JsonDocument(StringCatalog):
    def _iter_scalars(self) -> Iterator[Scalar]:
        text = _TOKEN.sub(
            lambda token: " " * len(token[0]) if token[0][0] == "/" else token[0], self._source.text
        )
        try:
            json.loads(text, parse_int=str)
        except json.JSONDecodeError as error:
            raise self._source.create_error(f"this is not valid JSON: {error.msg}", error.pos) from None
        except RecursionError:
            pass  # the loop reports the depth
        path: list[str | int] = []
        is_key = False
        for token in _TOKEN.finditer(text):
            match token[0]:
                case "{" | "[":
                    is_key = token[0] == "{"
                    path.append("" if is_key else 0)
                    self._check_depth(len(path), token.start())
                case "}" | "]":
                    path.pop()
                case ":":
                    is_key = False
                case ",":
                    is_key = isinstance(path[-1], str)
                    if isinstance(path[-1], int):
                        path[-1] += 1
                case _:
                    value = json.loads(token[0])
                    if is_key:
                        path[-1] = value
                    yield Scalar(tuple(path), value, *token.span(), is_key, is_in_flow=True)

    def _replace_scalar(self, scalar: Scalar, value: str) -> Edit:
        return Edit(scalar.start, scalar.end, json.dumps(value, ensure_ascii=False))
