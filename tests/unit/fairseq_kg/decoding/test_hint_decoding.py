import pytest

from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.annotation.hints import Hint, extract_hints
from fairseq_kg.decoding import constrained
from fairseq_kg.decoding.postprocessing import AnnotatedSource, Hypothesis
from fairseq_kg.linking import name_tables
from fairseq_kg.tokenization import tokens

LINE = "I live in Quuxville."


def encode_source(annotator, line):
    return annotator.encode_source(line, next(annotator.link_lines([line])))


def decode_visible(annotator, source):
    return annotator.tokenizer.decode(map(tokens.get_token_id, tokens.filter_visible(source)))


@pytest.fixture
def create_annotator(data_bins, tmp_path, monkeypatch):
    """Create an annotator with one extra name, as a hard or a soft constraint."""

    def create(method, name, is_hard):
        monkeypatch.setattr(name_tables, "MAX_HARD_CONSTRAINT_ENTITIES", int(is_hard))
        (tmp_path / "new.tsv").write_text(f"x\tQuuxville\t{name}\n", encoding="utf-8")
        return Annotator(data_bins[f"{method}-hints"], [tmp_path / "new.tsv"])

    return create


class FakeBackend:
    """Outputs `default_name` unless the mention is masked, and scores any other name `cost` lower."""

    def __init__(self, annotator, default_name, cost):
        self.annotator, self.default_name, self.cost, self.search_count = annotator, default_name, cost, 0

    def generate_hypotheses(self, sources):
        self.search_count += len(sources)
        default_output = self.annotator.tokenizer.encode(f" I live in {self.default_name}.")
        copies = [list(map(tokens.get_token_id, tokens.filter_visible(source)[:-1])) for source in sources]
        return [
            [Hypothesis(default_output if "Quuxville" in decode_visible(self.annotator, copy) else copy)]
            for copy in copies
        ]

    def score_hypotheses(self, sources, outputs):
        assert all("Quuxville" in decode_visible(self.annotator, source) for source in sources)
        return [
            0 if f"in {self.default_name}." in self.annotator.tokenizer.decode(output) else -self.cost
            for output in outputs
        ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "is_hard", "expected"),
    [
        ("kg", False, "I live in Quuxville  Quuxstadt."),
        ("subword", False, "I live in Quuxville  Quuxstadt."),
        ("tag", False, "I live in Quuxville  Quuxstadt."),
        ("subword", True, "I live in ."),
    ],
)
def test_soft_constraint_follows_mention_and_hard_constraint_masks_it(
    create_annotator, method, is_hard, expected
):
    annotator = create_annotator(method, "Quuxstadt", is_hard)
    source = encode_source(annotator, LINE)
    assert decode_visible(annotator, source) == expected
    [hint] = extract_hints(source, annotator.tokenizer)
    assert (hint.mention, hint.name, hint.is_hard_constraint, hint.tag) == (
        "Quuxville",
        "Quuxstadt",
        is_hard,
        tokens.TAGS[0],
    )


@pytest.mark.slow
def test_training_never_masks_mention_of_incorrect_hint(annotators):
    annotator = annotators["kg-hints"]
    for index in range(20):
        line = f"{index} flights go to Munich."
        source, target = annotator.encode_pair(
            line, next(annotator.link_lines([line])), "Flüge dorthin.", training=True
        )
        assert decode_visible(annotator, source) == f"{index} flights go to Munich  München."
        assert annotator.tokenizer.decode(target) == "Flüge dorthin."


@pytest.mark.slow
def test_name_is_required_once_per_mention(create_annotator):
    annotator = create_annotator("kg", "Quuxstadt", is_hard=False)
    source = AnnotatedSource(encode_source(annotator, "Quuxville is Quuxville."), annotator.tokenizer)
    once, twice = (
        Hypothesis(annotator.tokenizer.encode(f" Quuxstadt ist {word}.")) for word in ("da", "Quuxstadt")
    )
    assert (
        source.restore_names(once).missing == {"Quuxstadt": 1}
        and source.select_best([once, twice]).hypothesis == twice
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "default_name", "cost", "expected", "search_count"),
    [
        ("Quuxstadt", "Quuxstadts", 0, "Quuxstadts", 1),
        ("Quuxstadt", "Anderswo", constrained.FROM_SCRATCH_MARGINS.known - 1, "Quuxstadt", 2),
        ("Quuxstadt", "Anderswo", constrained.FROM_SCRATCH_MARGINS.known + 1, "Anderswo", 2),
        ("Kreis Quuxstadt", "Quuxstadt", constrained.FROM_SCRATCH_MARGINS.longer + 1, "Quuxstadt", 2),
    ],
)
def test_decode_retries_missing_name_within_margin(
    create_annotator, name, default_name, cost, expected, search_count
):
    annotator = create_annotator("kg", name, is_hard=False)
    model, sources = FakeBackend(annotator, default_name, cost), [encode_source(annotator, LINE)]
    [sentence] = constrained.decode_with_constraints(
        [AnnotatedSource(sources[0], annotator.tokenizer)], model.generate_hypotheses(sources), model
    )
    assert (sentence.best.text, model.search_count) == (f"I live in {expected}.", search_count)


def test_pretrained_margin_is_larger_for_copied_mention():
    hint, margins = (
        Hint(0, 1, 2, "Brno", "Brünn", None, is_hard_constraint=False),
        constrained.PRETRAINED_MARGINS,
    )
    assert (
        margins.get_margin(hint, "in Brunn")
        < margins.get_margin(hint, "in Brno")
        == margins.get_margin(hint, "in Br\ufffdnn")
    )
    assert margins.get_margin(hint._replace(is_hard_constraint=True), "in Brunn") == float("inf")
