"""Commands that use a trained model. Entities and relations are named by identifier or label."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import kge
from kge.errors import InputError
from kge.utils.console import print_json, print_table
from kge.utils.devices import NUMPY_DEVICE
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags
lazy from kge.inference import batches, frames, results

TopK = Annotated[int, Parameter(name=["-k", "--top"])]
Device = Annotated[str | None, Parameter(help="A torch device; by default the GPU if there is one.")]
RequestDevice = Annotated[
    str | None,
    Parameter(help="A torch device. By default a batch uses the GPU, if any, and one request the CPU."),
]
EntityType = Annotated[
    str | None,
    Parameter(help="Keep the entities of this type, or those seen at RELATION:head or RELATION:tail."),
]
CandidateFile = Annotated[Path | None, Parameter(help="Keep the entities that this file lists, one per row.")]

_MAX_NUMPY_K = 1000  # scoring many more answers is faster with the kernels, despite their imports
_OPTIONAL_COLUMNS = ("probability", "because", "error")  # omitted from a table if empty in every row


def predict_links(
    model: Path,
    head: str | None = None,
    relation: str | None = None,
    tail: str | None = None,
    /,
    *,
    file: Path | None = None,
    k: TopK = 10,
    new_only: bool = False,
    type: EntityType = None,
    candidates: CandidateFile = None,
    min_probability: float | None = None,
    reasons: Annotated[bool, Parameter(negative="--no-reasons")] = True,
    device: RequestDevice = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Predict what is given as '?' in HEAD RELATION TAIL: an entity, both entities, or the relation.

    Args:
        model: The output directory of kge train.
        file: A table of patterns, instead of one on the command line.
        k: The maximum number of predictions.
        new_only: Omit known triples, their implied reverses, self-loops and entities of the wrong type.
        min_probability: Omit the predictions that have a lower probability.
        reasons: Give the evidence for each prediction. Omitting it is faster for many rows.
        json: Print JSON.
    """
    _validate_source((head, relation, tail), file)
    is_batch = file is not None or head == tail == frames.WILDCARD or k > _MAX_NUMPY_K
    embeddings = _load_model(model, device, is_batch)
    candidate_table = (TableFlags(encoding=table.encoding) if file else table).wrap_path(candidates)
    options: dict[str, Any] = {
        "type": type,
        "candidates": candidate_table,
        "min_probability": min_probability,
    }

    def to_json_records(predictions: Sequence[Any]) -> list[dict[str, Any]]:
        return [results.to_json_record(prediction, reasons) for prediction in predictions]

    if file is None:
        head, relation, tail = frames.parse_wildcards((head, relation, tail))
        predictions = embeddings.predict(head, relation, tail, k, new_only, **options)
        if json:
            print_json(to_json_records(predictions))
        else:
            _print_records([results.to_flat_record(prediction, reasons) for prediction in predictions])
        return
    records = embeddings.predict_records(table.wrap_path(file), k, new_only, **options)
    if json:
        print_json([record | {"answers": to_json_records(record["answers"])} for record in records])
    else:
        _print_records(batches.flatten_answers(records, reasons), batches.PREDICTION_COLUMNS)


def explain_triple(
    model: Path,
    head: str,
    relation: str,
    tail: str,
    /,
    *,
    k: TopK = 10,
    device: RequestDevice = None,
    json: bool = False,
) -> None:
    """Show the probability of HEAD RELATION TAIL, and the rules and facts that support it.

    Args:
        model: The output directory of kge train.
        k: The maximum number of rules.
        json: Print JSON.
    """
    embeddings = _load_model(model, device)
    explanation = embeddings.explain(head, relation, tail, k)
    if json:
        print_json(asdict(explanation))
        return
    status = "a known fact" if explanation.known else "not a known fact"
    if not explanation.known and explanation.probability is not None:
        status = f"probability {explanation.probability:.4f}"
    triple = embeddings.formatter.format_atom(*embeddings.encode_triples([(head, relation, tail)])[0])
    lines = [f"{triple}: {status}"]
    for rank, evidence in enumerate(explanation.evidence, 1):
        statistics = f"confidence {evidence.confidence:.2f}, support {evidence.support}"
        lines += ["", f"{rank:>2}. {evidence.text}", f"    rule: {evidence.rule}", f"    {statistics}"]
    if not explanation.evidence:
        lines += ["", "No rule predicts this triple."]
    for line in lines:
        print_table([[line]])  # escapes the control characters in names


def list_rules(model: Path, /, *, relation: str | None = None, k: TopK = 20, json: bool = False) -> None:
    """List the most confident of the rules that were mined from the graph.

    Args:
        model: The output directory of kge train.
        relation: List the rules that predict this relation, including those that name an entity.
        k: The maximum number of rules.
        json: Print JSON.
    """
    records = list(map(vars, _load_model(model).rules(relation, k)))
    _print_records(records, ("confidence", "support", "rule"), json)


def score_triples(
    model: Path,
    head: str | None = None,
    relation: str | None = None,
    tail: str | None = None,
    /,
    *,
    file: Path | None = None,
    device: RequestDevice = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """Print the score and the probability of HEAD RELATION TAIL; higher is likelier.

    Args:
        model: The output directory of kge train.
        file: A table of triples, instead of one on the command line.
        json: Print JSON.
    """
    _validate_source(triple := (head, relation, tail), file)
    embeddings = _load_model(model, device, is_batch=file is not None)
    if file is None:
        embeddings.encode_triples([triple])  # raises the error without a row number
    records = embeddings.score_records(table.wrap_path(file) if file else [triple])
    _print_records(records, batches.SCORE_COLUMNS, json)


def find_neighbors(
    model: Path,
    entity: str,
    /,
    *,
    k: TopK = 10,
    type: EntityType = None,
    candidates: CandidateFile = None,
    device: RequestDevice = None,
    table: TableFlags = NO_TABLE_FLAGS,
    json: bool = False,
) -> None:
    """List an entity's nearest neighbors by cosine similarity.

    Args:
        model: The output directory of kge train.
        k: The number of neighbors.
        json: Print JSON.
    """
    neighbors = _load_model(model, device).nearest(
        entity, k, type=type, candidates=table.wrap_path(candidates)
    )
    _print_records(list(map(vars, neighbors)), json=json)


def print_vector(model: Path, entity: str, /, *, json: bool = False) -> None:
    """Print an entity's vector.

    Args:
        model: The output directory of kge train.
        json: Print JSON.
    """
    vector = _load_model(model).vector(entity)
    if json:
        print_json(vector.tolist())
    else:
        print(*vector)


def export_vectors(model: Path, /, *, out: Path, relations: bool = False) -> None:
    """Export the vectors and their names for other programs.

    Args:
        model: The output directory of kge train.
        out: A file ending in .tsv, in .txt or .vec (word2vec text), or in .npz (NumPy).
        relations: Export the relation vectors instead of the entity vectors.
    """
    kge.export(kge.load(model, "cpu"), out, relations)


def _load_model(directory: Path, device: str | None = None, is_batch: bool = False) -> kge.Embeddings:
    """Importing torch takes longer than NumPy needs for one request."""
    return kge.load(directory, NUMPY_DEVICE if device in (None, "cpu") and not is_batch else device)


def _validate_source(triple: tuple[str | None, ...], file: Path | None) -> None:
    if triple.count(None) != (3 if file else 0):
        raise InputError("specify either HEAD RELATION TAIL or --file")


def _print_records(records: list[dict[str, Any]], columns: Sequence[str] = (), json: bool = False) -> None:
    """Print `records` as JSON, or as a table of `columns`, which default to the keys of the first record."""
    if json:
        print_json(records)
        return
    if not records:
        logging.getLogger(__name__).info("no results")
    columns = [
        name
        for name in columns or chain.from_iterable(records[:1])
        if name not in _OPTIONAL_COLUMNS or any(record.get(name) is not None for record in records)
    ]
    if columns:
        print_table([columns, *(list(map(record.get, columns)) for record in records)])
