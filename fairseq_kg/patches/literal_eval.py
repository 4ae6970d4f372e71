"""A restricted `eval` for fairseq, which evaluates some of the settings stored in a checkpoint."""

import ast
import sys
from typing import Any

from kge.errors import InputError

_LITERAL_NODES = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Load),
    *(ast.UnaryOp, ast.USub, ast.BinOp, ast.Add, ast.Mult),
)


def patch_eval() -> None:
    """Shadow the built-in `eval` in every imported fairseq module."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "fairseq":
            vars(module).setdefault("eval", _evaluate_literal)


def _evaluate_literal(text: str) -> Any:
    """Like `ast.literal_eval`, but allow the list concatenation and repetition in fairseq's defaults."""
    tree = ast.parse(text.strip(), mode="eval")
    if not all(isinstance(node, _LITERAL_NODES) for node in ast.walk(tree)):
        raise InputError(f"the setting {text!r} is not a literal; refusing to evaluate it")
    return eval(compile(tree, "<setting>", "eval"), {"__builtins__": {}})
