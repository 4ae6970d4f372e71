import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_kg.linking import Linker, Mention, build_index, dictionary


def get_links(linker, line):
    return [(line[mention.start : mention.end], mention.entity) for mention in linker.link(line)]


def write_names(directory, text):
    (directory / "added.tsv").write_text(text, encoding="utf-8")
    return directory / "added.tsv"


@pytest.fixture(scope="module")
def linker(index_directory):
    return Linker(index_directory)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("She reads the New York Times.", [("New York Times", "The_New_York_Times")]),
        (
            "The New York Times is in New York.",
            [("The New York Times", "The_New_York_Times"), ("New York", "New_York")],
        ),
        ("Germany's team and Germany’s fans", [("Germany", "Germany")] * 2),
        ("We love GERMANY.", [("GERMANY", "Germany")]),
        ("MAY GERMANY TELL US MORE?", [("GERMANY", "Germany")]),
        ("He left the US for St. Louis.", [("US", "US"), ("St. Louis", "St._Louis")]),
        ("Turkey is large.", [("Turkey", "Turkey")]),
        ("We swam in Nice.", [("Nice", "Nice")]),
        ("Nice is in France.", [("Nice", "Nice"), ("France", "France")]),
        ("Visit Munich!", [("Munich", "Munich")]),
        ("In Munich I met President Obama.", [("Munich", "Munich"), ("Obama", "Barack_Obama")]),
        ("A Munich-based firm", [("Munich", "Munich")]),
        ("(Côte d’Ivoire, İzmir)", [("Côte d’Ivoire", "Côte_d'Ivoire"), ("İzmir", "İzmir")]),
        ("  to\tNew \xa0York  now", [("New \xa0York", "New_York")]),
        ("New Zealand sells adidas shoes.", [("New Zealand", "new_zealand"), ("adidas", "adidas")]),
        ("John Holmes (Senator) spoke.", [("John Holmes", "John_Holmes_(Senator)")]),
    ],
)
def test_link_finds_names(linker, line, expected):
    assert get_links(linker, line) == expected


@pytest.mark.parametrize(
    "line",
    [
        "",
        "May I go?",
        "We leave in May.",
        "Nice to meet you",
        'He said: "Nice work." Nice try.',
        "We ate turkey with us.",
        "Reading is fun.",
        "Love hurts.",
        "a German car",
        "We met George Smithson.",
        "Jack London wrote it.",
        "We met Jack London and Anna B. London.",
        "New England is cold.",
        "We asked Mr. Jordan.",
        "the Munich-Riemerling line",
        "Parisians",
    ],
)
def test_link_ignores_common_words_and_partial_names(linker, line):
    assert get_links(linker, line) == []


@pytest.mark.parametrize(
    ("line", "entity"),
    [
        ("Paris is large.", "Paris"),
        ("Paris is in France.", "Paris"),
        ("Paris is in Texas.", "Paris_(Texas)"),
        ("Paris is far from Austin.", "Paris_(Texas)"),
    ],
)
def test_link_disambiguates_with_graph_context(linker, line, entity):
    assert linker.link(line)[0].entity == entity


def test_mention_has_row_and_target(linker, linking_graph):
    assert linker.link("The Federal Republic buys Acmetron in Paris") == [
        Mention(4, 20, "Germany", linking_graph.entities.index("Germany"), "Deutschland", firm=True),
        Mention(26, 34, "acme", -1, "Akmetron", firm=True),
        Mention(38, 43, "Paris", linking_graph.entities.index("Paris"), None),
    ]


def test_names_file_overrides_graph_unless_context_supports_graph(build_linker, tmp_path):
    linker = build_linker(tmp_path, "Georgia Atlanta, Georgia Savannah", "ge\tGeorgia\tGeorgien\n")
    assert linker.link("Georgia is warm.")[0].entity == "ge"
    assert linker.link("Georgia has Atlanta.")[0].entity == "Georgia"


def test_common_words_are_learned_from_text(build_linker, tmp_path, linker):
    trained_linker = build_linker(
        tmp_path, names="", text=["They grow sorghum.", "We eat sorghum, see munich.de"] * 2
    )
    assert get_links(linker, "Sorghum grows.") == [("Sorghum", "Sorghum")]
    assert get_links(trained_linker, "Sorghum grows.") == []
    assert get_links(trained_linker, "Munich grows.") == [("Munich", "Munich")]


def test_frequent_first_name_requires_supporting_edge(build_linker, tmp_path):
    people = ", ".join(f"Mary_{name} Oz" for name in ("Shelley", "Astor", "Quant", "Pickford", "Anning"))
    linker = build_linker(tmp_path, f"Mary Nazareth, {people}", names="")
    assert get_links(linker, "Tom likes Mary.") == []
    assert get_links(linker, "Mary lived in Nazareth.")[0] == ("Mary", "Mary")


def test_low_degree_qualified_entity_requires_supporting_edge(build_linker, tmp_path, monkeypatch):
    monkeypatch.setattr(dictionary, "MAX_PROMINENT_RANK_IF_QUALIFIED", 1)
    linker = build_linker(tmp_path, "Lola_(song) Kinks, Kinks Davies", names="")
    assert get_links(linker, "We met Lola.") == []
    assert get_links(linker, "We heard Lola by the Kinks.")[0] == ("Lola", "Lola_(song)")


def test_added_names_extend_and_override_index(index_directory, linking_graph, tmp_path):
    rows = "z\tZorblax\tSorblax\nhilton\tParis\nGermany\tFRG\tBRD\nMunich\tMinga\nt\tTiger\tTigerwagen\n"
    linker = Linker(index_directory, [write_names(tmp_path, rows)])
    get_row = linking_graph.entities.index
    assert [mention[2:5] for mention in linker.link("Zorblax, Paris, FRG, Germany, Minga and the Tiger")] == [
        ("z", -1, "Sorblax"),
        ("hilton", -1, None),
        ("Germany", get_row("Germany"), "BRD"),
        ("Germany", get_row("Germany"), "BRD"),
        ("Munich", get_row("Munich"), "München"),
        ("t", -1, "Tigerwagen"),
    ]


@pytest.mark.parametrize(
    ("language", "name", "line"),
    [("zh", "北京", "我住在北京。"), ("ar", "القاهرة", "زرت القاهرة أمس"), ("qqq", "Roma", "ab Roma cd")],
)
def test_link_supports_other_languages_without_graph(build_linker, tmp_path, language, name, line):
    assert get_links(build_linker(tmp_path, None, f"e\t{name}\n", language=language), line) == [(name, "e")]


def test_empty_index_links_added_names(build_linker, tmp_path):
    assert build_linker(tmp_path, edges=None, names="").link("Munich") == []
    linker = Linker(tmp_path / "index", [write_names(tmp_path, "a\tMunich\nb\tMunich\n")])
    assert linker.link("Munich") == [Mention(0, 6, "a", -1, None, firm=True)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.sampled_from(["Paris", "New", "York", "İ", " ", " ", "\t", "\x1f", "'s", "."])
        | st.text(max_size=2)
    )
)
def test_mentions_are_ordered_and_match_entity_names(linker, parts):
    line = unicodedata.normalize("NFC", "".join(parts))
    previous_end = 0
    for mention in linker.link(line):
        assert previous_end <= mention.start < mention.end <= len(line)
        surface_form = line[mention.start : mention.end]
        assert surface_form == surface_form.strip()
        assert "_".join(surface_form.split()).lower() in mention.entity.lower()
        previous_end = mention.end


@pytest.mark.parametrize("is_stored", [True, False])
def test_glossary_among_names_is_matched_as_terms(tmp_path, is_stored):
    glossary = [("en", "de"), ("drip tray", "Tropfschale"), ("space", "Bereich"), ("York", "Jorvik")]
    names = [("nyt", "New York Times", "NYT"), ("m", "Munich", "München")]
    build_index(tmp_path / "index", None, names, "en", "de")
    (tmp_path / "terms.tsv").write_text("\n".join(map("\t".join, glossary)))
    if is_stored:
        (tmp_path / "names.tsv").write_text("\n".join(map("\t".join, names)), encoding="utf-8")
        build_index(tmp_path / "index", None, [tmp_path / "names.tsv", tmp_path / "terms.tsv"], "en", "de")
    linker = Linker(tmp_path / "index", [] if is_stored else tmp_path / "terms.tsv")
    mentions = linker.link("Drip Trays leave no space in the New York Times or in Munich.")
    assert [mention.target for mention in mentions] == ["Tropfschale", "Bereich", "NYT", "München"]
    assert all(mention.firm for mention in mentions)


def test_rows_that_share_a_name_are_matched_once_at_startup(index_directory, monkeypatch):
    texts = []
    monkeypatch.setattr(Linker, "_find_matches", lambda _, text: texts.append(text))
    Linker(index_directory, [(f"Q{index}", "Springfield", "Springfield") for index in range(2000)])
    assert texts == ["see Springfield now"]
