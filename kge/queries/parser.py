"""Parse `?y : in(?x, Europe) and not hosted(?x, "World Cup") and leader(?x, ?y)` into a formula."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import cache
from typing import NamedTuple, cast

from lark import Lark, Token, Tree, UnexpectedInput

from kge.errors import InputError

MAX_QUERY_LENGTH, MAX_DEPTH = 10_000, 32
_CONTEXT_LENGTH = 40  # characters excerpt on either side of an error

_GRAMMAR = r"""
    start: VARIABLE (","? VARIABLE)* ":" any
    ?any: all ("or"i all)*
    ?all: term ("and"i term)*
    ?term: atom | equality | inequality | membership | negation | "(" any ")"
    negation: NOT term
    atom: (RELATION | QUOTED) "(" argument "," argument ")"
    equality: VARIABLE "=" operand
    inequality: VARIABLE _NOT_EQUAL operand
    membership: VARIABLE "is"i (QUOTED | LAST_NAME)
    ?argument: VARIABLE | QUOTED | NAME
    ?operand: VARIABLE | QUOTED | LAST_NAME

    NOT: "not"i
    _NOT_EQUAL: "!="
    VARIABLE: /\?\w+/
    RELATION: /[^\s\ufeff(),"“”?]+/
    NAME: /[^\s\ufeff(),"“”?][^(),]*/
    LAST_NAME: /[^\s\ufeff(),"“”?=](?:(?!\s(?:and|or)(?:[\s(]|$))[^(),])*/i
    QUOTED: /"(?:[^"\\]|\\.)*"|“[^”]*”/
    %ignore /[\s\ufeff]+/
"""
_TOKEN_DESCRIPTIONS = {
    "VARIABLE": "a variable such as ?x",
    "RELATION": "a relation",
    "NAME": "a name",
    "LAST_NAME": "a name",
    "EQUAL": "'='",
    "_NOT_EQUAL": "'!='",
    "IS": "'is'",
    "COLON": "':'",
    "COMMA": "','",
    "LPAR": "'('",
    "RPAR": "')'",
    "AND": "'and'",
    "OR": "'or'",
}


class Formula(NamedTuple):
    kind: str  # "all", "any", "negation", "atom", "equality" or "membership"
    parts: Sequence[Formula]
    terms: Sequence[Token]  # variables and entity names
    name: Token | None  # an atom's relation, or a membership's type
    variables: frozenset[str]  # without those that are quantified inside an "any" or a "negation"
    position: int


@cache
def _get_parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def parse_query(text: str) -> tuple[list[Token], Formula]:
    """Return the answer variables of `text`, and its condition."""
    if len(text) > MAX_QUERY_LENGTH:
        raise InputError(f"the query has {len(text)} characters, and the limit is {MAX_QUERY_LENGTH}")
    try:
        *variables, body = _get_parser().parse(text).children
    except UnexpectedInput as error:
        expected = getattr(error, "accepts", None) or getattr(error, "allowed", ())
        is_at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        cause = "expected " + " or ".join(
            description for name, description in _TOKEN_DESCRIPTIONS.items() if name in expected
        )
        position = len(text.rstrip()) if is_at_end else error.pos_in_stream or 0
        raise create_error(text, position, cause + _get_syntax_hint(text, position, expected)) from None
    assert isinstance(body, Tree)
    answer_variables, formula = cast(list[Token], variables), _build_formula(text, body, 1)
    for index, variable in enumerate(answer_variables):
        if variable in answer_variables[:index]:
            raise create_error(text, variable.start_pos or 0, f"{variable} is listed twice")
    return answer_variables, _hide_local_variables(text, formula, frozenset(map(str, answer_variables)))


def create_error(text: str, position: int, cause: str) -> InputError:
    start = max(0, position - _CONTEXT_LENGTH)
    excerpt = re.sub(r"[\s\x00-\x1f\x7f-\x9f]", " ", text[start : position + _CONTEXT_LENGTH])
    return InputError(
        f"at character {position + 1} of the query: {cause}\n  {excerpt}\n  {'^':>{position - start + 1}}"
    )


def check_depth(text: str, position: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise create_error(
            text, position, f"the query is nested more than {MAX_DEPTH} deep, which is the limit"
        )


def unquote_name(token: Token) -> str:
    if token.type != "QUOTED":
        return token.rstrip()
    return re.sub(r'\\(["\\])', r"\1", token[1:-1]) if token.startswith('"') else token[1:-1]


def collect_variables(formulas: Sequence[Formula]) -> frozenset[str]:
    return frozenset().union(*(formula.variables for formula in formulas))


def _build_formula(text: str, tree: Tree, depth: int) -> Formula:
    kind, position = str(tree.data), tree.meta.start_pos
    check_depth(text, position, depth)
    parts = [_build_formula(text, child, depth + 1) for child in tree.children if isinstance(child, Tree)]
    terms = [] if parts else [child for child in tree.children if isinstance(child, Token)]
    name = terms.pop(0) if kind == "atom" else terms.pop() if kind == "membership" else None
    variables = collect_variables(parts) | {str(term) for term in terms if term.type == "VARIABLE"}
    if kind == "inequality":
        equality = Formula("equality", [], terms, None, variables, position)
        return Formula("negation", [equality], [], None, variables, position)
    return Formula(kind, parts, terms, name, variables, position)


def _hide_local_variables(text: str, formula: Formula, outer_variables: frozenset[str]) -> Formula:
    """Remove from each "any" and "negation" the variables that it does not share with other conditions.

    Only a positive condition can share a variable, so each of two negations has its own variable of one name.
    """
    if formula.kind == "equality" and (unused := formula.variables - outer_variables):
        cause = f"{min(unused)} is not connected to another positive condition"
        raise create_error(text, formula.position, cause)
    if formula.kind == "all":
        counts = Counter(variable for part in formula.parts for variable in part.variables)
        outer_variables |= {name for name in _collect_positive_variables(formula) if counts[name] > 1}
    parts = [_hide_local_variables(text, part, outer_variables) for part in formula.parts]
    is_scope = formula.kind in ("any", "negation")
    return formula._replace(
        parts=parts, variables=formula.variables & outer_variables if is_scope else formula.variables
    )


def _collect_positive_variables(formula: Formula) -> frozenset[str]:
    """Return the variables that occur outside every negation in `formula`."""
    if not formula.parts:
        return formula.variables
    parts = [] if formula.kind == "negation" else formula.parts
    return frozenset().union(*map(_collect_positive_variables, parts))


def _get_syntax_hint(text: str, position: int, expected: Container[str]) -> str:
    """Describe the most common cause of this syntax error."""
    if not text[:position].strip() or "COLON" in expected:
        return "; a query starts with its target variable, as in '?x : '"
    if text.startswith(('"', "“"), position) and "QUOTED" in expected:
        return "; this quote is not closed"
    if text.startswith(("!=", "="), position):
        return "; a comparison starts with its variable, as in '?x != Ann'"
    if "LPAR" in expected and "RELATION" not in expected:
        return "; a relation with a space needs double quotes"
    if text.startswith((",", "("), position):
        return "; a name with a comma or a parenthesis needs double quotes"
    return ""
