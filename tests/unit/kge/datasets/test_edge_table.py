import random

import polars as pl
import pytest

from kge.datasets.edge_table import DEFAULT_RELATION, add_edge_table
from kge.errors import InputError
from kge.triples.builder import GraphBuilder
from kge.utils.table_file import TableFile


def create_triples(count=40, is_bipartite=False):
    generator = random.Random(0)
    tail_prefix = "disease" if is_bipartite else "drug"
    return [
        (f"drug{generator.randrange(20)}", f"r{index % 3}", f"{tail_prefix}{generator.randrange(20)}")
        for index in range(count)
    ]


def format_rows(rows, order=(0, 1, 2)):
    return "".join(",".join(row[index] for index in order) + "\n" for row in rows)


def load_triples(source, builder=None, split="train", check_layout=True):
    add_edge_table(builder := builder or GraphBuilder(), split, source, check_layout)
    return pl.concat(builder.triples[split]).rows()


@pytest.fixture
def write_table(tmp_path):
    def write(text, name="g.csv", **options):
        (tmp_path / name).write_text(text)
        return TableFile(tmp_path / name, **options)

    return write


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Source,Target,Type", "Bonn,Germany,in"),
        (":START_ID,:END_ID,:TYPE", "Bonn,Germany,in"),
        ("city:START_ID(City),since:int,:END_ID(Country),:TYPE", "Bonn,1949,Germany,in"),
        ("~id,~from,~to,~label,dist:int", "e1,Bonn,Germany,in,5"),
        ("Source,Target,Type,Id,Label,timeset,Weight", "Bonn,Germany,Undirected,0,in,,1.0"),
        ("from,to,rel", "Bonn,Germany,in"),
        ("source,metaedge,target", "Bonn,in,Germany"),
        ("s,p,o", "Bonn,in,Germany"),
        ("head_id,relation_id,tail_id", "Bonn,in,Germany"),
        ("tail_name,head_name,head_id,tail_id,relation", "x,y,Bonn,Germany,in"),
        ("id,source,subject,predicate,object,from,to", "1,atlas,Bonn,in,Germany,1949,1990"),
        ("subject,object,relation,predicate", "Bonn,Germany,RO:1,in"),
        ("head,tail,predicate,relation", "Bonn,Germany,RO:1,in"),
        ("~from,~to,relation:string,type:string,~label", "Bonn,Germany,x,y,in"),
        ("Place 2,Place 1,Relationship", "Germany,Bonn,in"),
        ("object,relation,source", "Germany,in,Bonn"),
    ],
)
def test_header_selects_columns_of_file_and_data_frame(write_table, header, row):
    frame = pl.DataFrame([row.split(",")], header.split(","), orient="row")
    for source in (write_table(f"{header}\n{row}\n"), frame):
        assert load_triples(source) == [("Bonn", "in", "Germany")]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("source,target,weight\na,b,0.5\n", "g.csv"),
        ("source,weight,target\na,2,b\n", "g.csv"),
        ("source,target,distance,Notes\na,b,12,see above\n", "g.csv"),
        ("Source,Target,Type,Id,Label,Weight\na,b,Undirected,0,,1.0\n", "g.csv"),
        ("source,r,target\na,-0.25,b\n", "g.csv"),
        ("a,b\n", "g.csv"),
        ("# Directed graph: roads\n# FromNodeId\tToNodeId\na\tb\n", "g.txt"),
        ("% sym unweighted\na b\n", "g.edges"),
    ],
)
def test_edge_list_has_default_relation(write_table, text, name):
    assert load_triples(write_table(text, name)) == [("a", DEFAULT_RELATION, "b")]


@pytest.mark.parametrize("columns", [["x", "y"], ["x", "-", "y"]])
def test_columns_option_selects_edge_list(write_table, columns):
    assert load_triples(write_table("x,type,y\na,r,b\n", columns=columns)) == [("a", DEFAULT_RELATION, "b")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to,verb\na,b,likes\n", r"'verb' may hold the relation; .*\[1, 3, 2\].*\[1, 2\]"),
        ("from,to,topic\na,b,sport\n", "'topic' may hold the relation"),
        ("from,to,relation,predicate\na,b,x,y\n", "could be 'relation' or 'predicate'"),
        ("from,to,label,type\na,b,x,arrow\nb,c,y,arrow\n", "could be 'type' or 'label'"),
        ("person,role,company,start,end\nAnn,CEO,Acme,2001,2009\n", "found 5; .*`columns`"),
        ("head,relation,tail\na,,b\n", "g.csv:2: the relation is empty"),
    ],
)
def test_ambiguous_table_is_rejected(write_table, text, message):
    with pytest.raises(InputError, match=message):
        load_triples(write_table(text))


def test_header_words_that_recur_as_values_are_data(write_table):
    rows = [("source", "antonym", "target"), ("hot", "antonym", "cold")]
    assert load_triples(write_table(format_rows(rows))) == rows


def test_unknown_header_is_rejected_until_declared(write_table):
    triples, header = create_triples(), ("Kopf", "Beziehung", "Ziel")
    text = format_rows([header, *triples])
    with pytest.raises(InputError, match=r"g\.csv:1: .*`header=True`.*`header=False`.*`columns`"):
        load_triples(write_table(text))
    assert load_triples(write_table(text, header=True)) == triples
    assert load_triples(write_table(text, columns=header)) == triples
    assert load_triples(write_table(text, header=False)) == [header, *triples]


def test_unknown_header_of_edge_list_is_rejected(write_table):
    with pytest.raises(InputError, match="appears to be a header"):
        load_triples(write_table("Person A,Person B\n" + format_rows(create_triples(), (0, 2))))


@pytest.mark.parametrize(
    ("order", "columns", "is_bipartite"),
    [((0, 2, 1), [1, 3, 2], False), ((0, 2, 1), [1, 3, 2], True), ((1, 0, 2), [2, 1, 3], False)],
)
def test_other_column_order_is_rejected_until_declared(write_table, order, columns, is_bipartite):
    triples = create_triples(is_bipartite=is_bipartite)
    with pytest.raises(InputError) as error:
        load_triples(write_table(format_rows(triples, order)))
    assert f"pass `columns={columns}`" in str(error.value)
    assert load_triples(write_table(format_rows(triples, order), columns=columns)) == triples


def test_layout_check_exempts_small_files_lists_and_additions(write_table):
    rows = [(head, tail, relation) for head, relation, tail in create_triples()]
    assert load_triples(write_table(format_rows(rows[:19]))) == rows[:19]
    assert load_triples(rows) == load_triples(write_table(format_rows(rows)), check_layout=False) == rows


def test_training_split_is_evidence_for_test_split(write_table):
    builder, rare_triple = GraphBuilder(), ("x", "rare", "y")
    load_triples([rare_triple], builder)
    rows = [rare_triple, *create_triples()]
    assert load_triples(write_table(format_rows(rows)), builder, "test") == rows


def test_known_relations_confirm_column_order(write_table):
    builder, rows = GraphBuilder(), [(f"e{index}", f"r{index % 5}", "x") for index in range(20)]
    load_triples(rows, builder)
    assert load_triples(write_table(format_rows(rows)), builder, "test") == rows


@pytest.mark.parametrize("seed", range(10))
def test_random_integer_graph_passes_layout_check(write_table, seed):
    generator = random.Random(seed)
    sizes = (entity_count := generator.choice([5, 30])), generator.choice([1, 4, 40]), entity_count
    rows = [tuple(str(generator.randrange(size)) for size in sizes) for _ in range(100)]
    assert load_triples(write_table(format_rows(rows))) == rows


def test_colliding_neo4j_id_spaces_are_separated(write_table):
    table = write_table(":START_ID(Person),:END_ID(Movie),:TYPE\n1,1,ACTED_IN\n")
    assert load_triples(table) == [("Person:1", "ACTED_IN", "Movie:1")]


def test_unknown_header_with_repeated_cell_is_rejected(write_table):
    with pytest.raises(InputError, match="appears to be a header"):
        load_triples(write_table("Stoff,Wirkung,Stoff\n" + format_rows(create_triples())))


def test_headerless_weight_column_is_rejected(write_table):
    rows = [(f"user{index % 7}", f"item{index % 5}", f"0.{index}") for index in range(30)]
    with pytest.raises(InputError, match=r"`columns=\[1, 2\]` if there is none"):
        load_triples(write_table(format_rows(rows)))


def test_rare_incomplete_row_is_skipped_and_counted(write_table, caplog):
    builder, triples = GraphBuilder(), create_triples(99)
    assert load_triples(write_table(format_rows([*triples, ("", "r0", "x")])), builder) == triples
    assert builder.skipped == {"incomplete rows": 1}
    assert "skipped 1 incomplete row(s), from line 100" in caplog.text
    with pytest.raises(InputError, match=r"g\.csv:99: the head is empty"):
        load_triples(write_table(format_rows([*triples[1:], ("", "r0", "x")])))


@pytest.mark.filterwarnings("error")
def test_lazy_frame_is_read_without_warning():
    frame = pl.LazyFrame(create_triples(), ["s", "p", "o"], orient="row")
    assert load_triples(frame) == create_triples()


@pytest.mark.parametrize("is_bipartite", [False, True])
def test_row_index_without_header_is_refused(write_table, is_bipartite):
    rows = [(str(index), h, t) for index, (h, _, t) in enumerate(create_triples(is_bipartite=is_bipartite))]
    with pytest.raises(InputError, match=r"row index; pass `columns=\[2, 3\]`"):
        load_triples(write_table(format_rows(rows)))
    expected = [(head, DEFAULT_RELATION, tail) for _, head, tail in rows]
    assert load_triples(write_table(format_rows(rows), columns=[2, 3])) == expected


def test_leading_relation_of_bipartite_graph_is_refused(write_table):
    with pytest.raises(InputError, match=r"`columns=\[2, 1, 3\]` if column 1 is the relation"):
        load_triples(write_table(format_rows(create_triples(is_bipartite=True), (1, 0, 2))))


@pytest.mark.parametrize(
    "rows",
    [
        [(str(index), f"child{index % 2}", str(index // 2)) for index in range(2, 40)],
        [(str(index), "genre", f"genre{index % 4}") for index in range(40)],
        [(f"person{index // 8}", f"attribute{index % 8}", f"value{index}") for index in range(24)],
    ],
    ids=["tree", "one relation", "few heads"],
)
def test_graph_that_resembles_a_misordered_one_is_read(write_table, rows):
    assert load_triples(write_table(format_rows(rows))) == rows
