"""The parser, the planner and the symbolic executor, against brute-force first-order logic."""

import re
from itertools import count, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kge import InputError, Label, Vocabulary
from kge.queries.planner import NameLookups, plan_query
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.queries.tree import STRUCTURES, Operator
from kge.triples.index import TripleIndex

ENTITIES = ["Europe", "World Cup", 'a "b", (c) \\', "and", "?x"]
RELATIONS = ["in", "/people/notable:order", "not", "works with"]
VOCABULARIES = (
    Vocabulary("entity", ENTITIES, [Label("Europe", "Europa")]),
    Vocabulary("relation", RELATIONS, []),
)


def plan_text(text):
    entities, relations = VOCABULARIES
    return plan_query(
        text, NameLookups(entities.get_id, relations.get_id, lambda _: np.ones(len(ENTITIES), bool))
    )


def parse_text(text):
    return plan_text(text).to_query_batch()


def quote_name(name):
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


directed_relations = st.tuples(st.integers(0, len(RELATIONS) - 1), st.booleans())
trees = st.recursive(
    st.tuples(st.just("hop"), directed_relations, st.integers(0, len(ENTITIES) - 1) | st.none()),
    lambda inner: (
        st.tuples(st.just("hop"), directed_relations, inner)
        | st.tuples(st.sampled_from(["and", "or"]), inner, inner)
        | st.tuples(st.just("not"), inner)
    ),
    max_leaves=4,
)


def format_tree(tree, variable, variable_ids):
    if tree[0] == "not":
        return f"not ({format_tree(tree[1], variable, variable_ids)})"
    if tree[0] != "hop":
        left, right = (format_tree(operand, variable, variable_ids) for operand in tree[1:])
        return f"({left} {tree[0]} {right})"
    _, (relation, is_inverse), source = tree
    other = quote_name(ENTITIES[source]) if isinstance(source, int) else f"?v{next(variable_ids)}"
    atom = f"{quote_name(RELATIONS[relation])}({', '.join([other, variable][:: -1 if is_inverse else 1])})"
    return f"({format_tree(source, other, variable_ids)} and {atom})" if isinstance(source, tuple) else atom


def is_satisfied(tree, entity, triples):
    if tree is None or isinstance(tree, int):
        return tree in (None, entity)
    if tree[0] == "not":
        return not is_satisfied(tree[1], entity, triples)
    if tree[0] != "hop":
        return {"and": all, "or": any}[tree[0]](is_satisfied(part, entity, triples) for part in tree[1:])
    _, (relation, is_inverse), source = tree
    return any(
        (other, relation, entity)[:: -1 if is_inverse else 1] in triples
        and is_satisfied(source, other, triples)
        for other in range(len(ENTITIES))
    )


def sample_graph(seed):
    all_triples = np.array(
        list(product(range(len(ENTITIES)), range(len(RELATIONS)), range(len(ENTITIES)))), np.int32
    )
    return np.random.default_rng(seed).permutation(all_triples)[:25]


def compute_answers(text, seed):
    return (
        SymbolicExecutor(TripleIndex(sample_graph(seed)), len(ENTITIES))
        .compute_answers(parse_text(text))[0]
        .tolist()
    )


@given(trees, st.integers(0, 999))
def test_answers_match_first_order_logic(tree, seed):
    triples = set(map(tuple, sample_graph(seed).tolist()))
    expected = [is_satisfied(tree, entity, triples) for entity in range(len(ENTITIES))]
    assert compute_answers("?y : " + format_tree(tree, "?y", count()), seed) == expected


@given(trees, st.sampled_from([" ", "\t", "\r\n", "\u00a0"]))
def test_parse_ignores_whitespace_keyword_case_and_variable_names(tree, space):
    def reformat_token(match):
        return match[0] if match[0].startswith('"') else space + match[0].upper() + space

    text = "?y : " + format_tree(tree, "?y", count())
    first, second = (
        parse_text(text),
        parse_text(re.sub(r'"(?:[^"\\]|\\.)*"|\??\w+|[(),:]', reformat_token, text)),
    )
    assert first.structure == second.structure and np.array_equal(first.ids, second.ids)


tokens = st.sampled_from(
    ["?x", "?y", ":", "in", "(", ")", ",", " ", "Europe", '"', " and ", " not ", "\n", "!=", " is "]
)
any_character = st.integers(0, 0x10FFFF).map(chr)


@given(trees, st.integers(0, 60), st.integers(0, 9), st.lists(tokens | any_character, max_size=3))
def test_mutated_query_parses_or_reports_position(tree, start, length, fragments):
    text = "?y : " + format_tree(tree, "?y", count())
    assert_parses_or_reports_position(text[:start] + "".join(fragments) + text[start + length :])


@given(st.lists(tokens))
def test_arbitrary_text_parses_or_reports_position(fragments):
    assert_parses_or_reports_position("".join(fragments))


def assert_parses_or_reports_position(text):
    try:
        assert plan_text(text).variables
    except InputError as error:
        assert str(error).startswith("at character ")


@pytest.mark.parametrize(
    ("text", "structure"),
    [
        ('?y : in(?x, Europe) and not in(?x, "World Cup") and in(?x, ?y)', "inp"),
        ("\ufeff?y :\r\n in(World\u00a0Cup, ?y)\r\n", "1p"),
        ("?y:in(?x,?y) AND in(?x,Europa) AND NOT in(?x, World Cup )", "inp"),
        ("?y : not (in(Europe, ?x) and in(?x, ?y)) and /people/notable:order(“World Cup”, ?y)", "pni"),
        ("?y : (in(Europe, ?x) or in(and, ?x)) and in(?x, ?y)", "up"),
    ],
)
def test_parse_returns_expected_structure(text, structure):
    assert parse_text(text).structure == STRUCTURES[structure]


@pytest.mark.parametrize(
    "condition", ["?y != World Cup", '?y!="World Cup"', "not ?y = World Cup", "(?y != World Cup )"]
)
@pytest.mark.parametrize("template", ["?y : {} AND in(Europe, ?y)", "?y : in(Europe, ?y) and {}"])
def test_compared_name_ends_at_keyword_or_parenthesis(template, condition):
    (negation,) = (
        plan for plan in plan_text(template.format(condition)).root.operands if plan.op == Operator.NOT
    )
    assert negation.operands[0].id == ENTITIES.index("World Cup")


@pytest.mark.parametrize("seed", range(3))
def test_conjunction_has_precedence_and_distributes_over_disjunction(seed):
    a, b, c = "in(Europe, ?x)", "in(?x, ?y)", '"not"(?y, ?x)'
    assert compute_answers(f"?y : {a} and ({b} or {c})", seed) == compute_answers(
        f"?y : {a} and {b} or {a} and {c}", seed
    )


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ("in(Europe, ?y)", 1, "expected a variable"),
        ("?y : in(Europe ?y)", 18, "expected ','"),
        ("?y : in(Europe, ?y", 19, r"expected '\)'"),
        ("?y : in(Europe, ?y) in(Europe, ?y)", 21, "'and' or 'or'"),
        ("?y : in(Erope, ?y)", 9, "nearest: 'Europe'"),
        ("?y : inn(Europe, ?y)", 6, "nearest: 'in'"),
        ("?y : in(Europe, ?y) and Europe != ?y", 32, "a comparison starts with its variable"),
        ("?y : in(Europe, ?y) and ?y != Erope", 31, "nearest: 'Europe'"),
        ("?y : in(Europe, ?y) and ?y", 27, "'!='"),
        ("?y : in(Europe, ?y) and ?y != ?z", 25, r"\?z is not connected"),
        ("?y, ?y : in(Europe, ?y)", 5, "listed twice"),
        ("?x, ?y : in(Europe, ?x)", 5, r"no condition has the answer variable \?y"),
        ("?a ?b ?c ?d ?e ?f : in(?a, ?b) and in(?c, ?d) and in(?e, ?f)", 21, "more than 4 variables"),
        ("?y : in(Europe, ?y) and in(Europe, ?x)", 25, r"not connected to \?y"),
        ("?y : " + "not " * 2000 + "in(Europe, ?y)", 134, "nested more than 32 deep"),
        (
            "?0 : " + " and ".join(f"in(?{n}, ?{n + 1})" for n in range(99)),
            "[0-9]+",
            "nested more than 32 deep",
        ),
        (
            "?0 : " + " and ".join(f"(in(?{n}, ?{n + 1}) or in(?{n + 1}, ?{n}))" for n in range(14)),
            "[0-9]+",
            "200 nodes",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_error_reports_position_and_cause(text, position, cause):
    with pytest.raises(InputError, match=f"at character {position} of the query: .*{cause}"):
        parse_text(text)
