import fairseq_kg
from fairseq_kg.linking import name_tables


def test_hard_constraints_link_when_adjacent_but_not_inside_person_name():
    linker = fairseq_kg.linker_for(
        names=[(name, name, name + "o") for name in ("Acmetron", "Smart Lock", "Jordan")]
    )
    mentions = linker.link("The Acmetron Smart Lock, by Acmetron Inc., pleased Michael Jordan.")
    assert [mention.entity for mention in mentions] == ["Acmetron", "Smart Lock", "Acmetron"]


def test_short_table_overrides_long_table_in_either_order(tmp_path, monkeypatch):
    monkeypatch.setattr(name_tables, "MAX_HARD_CONSTRAINT_ENTITIES", 1)
    (tmp_path / "long.tsv").write_text("a\tMunich\tLandkreis München\nb\tCologne\tKöln\n", encoding="utf-8")
    (tmp_path / "short.tsv").write_text("c\tMunich\tMünchen\n", encoding="utf-8")
    for files in (["long.tsv", "short.tsv"], ["short.tsv", "long.tsv"]):
        linker = fairseq_kg.linker_for(names=[tmp_path / file for file in files])
        mentions = [(mention.target, mention.firm) for mention in linker.link("From Munich to Cologne")]
        assert mentions == [("München", True), ("Köln", False)]
