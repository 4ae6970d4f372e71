"""The demo's graph, names and parallel text, made by filling sentence templates with places."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from fairseq_kg.formats.lines import read_lines
from kge.utils.storage import write_file_atomically

TRAIN_PAIRS, VALID_PAIRS, TEST_PAIRS = 3000, 100, 200
SEED = 1

_SLOT = re.compile(r"\{(([a-z]+)\d?)\}")
_SLOT_KINDS = {"area": ("city", "country"), "place": ("city", "country", "island")}

Pair = tuple[str, str]


class Place(NamedTuple):
    kind: str
    english: str
    german: str
    use: str

    @property
    def entity(self) -> str:
        return self.english.replace(" ", "_")


def write_demo_data(folder: Path) -> None:
    """Write graph.tsv, names.tsv, and train, valid and test as .en and .de; always the same bytes."""
    places = [Place(*row) for row in _rows("places.tsv")]
    kinds = [[place.entity, "is_a", place.kind] for place in places]
    _write(folder / "graph.tsv", map("\t".join, _rows("facts.tsv") + kinds))
    _write(folder / "names.tsv", (f"{place.entity}\t{place.english}\t{place.german}" for place in places))
    for split, pairs in _splits(places).items():
        _write(folder / f"{split}.en", (english for english, _ in pairs))
        _write(folder / f"{split}.de", (german for _, german in pairs))


def _splits(places: list[Place]) -> dict[str, list[Pair]]:
    """Half of the test set has held-out names; no other sentence has any."""
    random = Random(SEED)
    templates = _rows("templates.tsv")
    with_names = [template for template in templates if _SLOT.search(template[0])]
    seen = [place for place in places if place.use == "train"]
    held_out = [place for place in places if place.use == "held out"]
    showcase = [(english, german) for english, german in _rows("showcase.tsv")]
    taken = set(showcase)

    def reserve(count: int, pool: list[Place]) -> list[Pair]:
        pairs = []
        for pair in islice((pair for pair in _draw(with_names, pool, random) if pair not in taken), count):
            taken.add(pair)
            pairs.append(pair)
        return pairs

    test = reserve(TEST_PAIRS // 2, seen) + reserve(TEST_PAIRS // 2 - len(showcase), held_out)
    random.shuffle(test)
    valid = reserve(VALID_PAIRS, seen)
    train = islice((pair for pair in _draw(templates, seen, random) if pair not in taken), TRAIN_PAIRS)
    return {"train": list(train), "valid": valid, "test": showcase + test}


def _draw(templates: Sequence[list[str]], places: Sequence[Place], random: Random) -> Iterator[Pair]:
    while True:
        english, german = random.choice(templates)
        chosen: dict[str, Place] = {}
        for slot, kind in _SLOT.findall(english):
            fitting = [place for place in places if place.kind in _SLOT_KINDS.get(kind, (kind,))]
            chosen[slot] = random.choice([place for place in fitting if place not in chosen.values()])
        yield (
            english.format_map({slot: place.english for slot, place in chosen.items()}),
            german.format_map({slot: place.german for slot, place in chosen.items()}),
        )


def _rows(name: str) -> list[list[str]]:
    return [line.split("\t") for line in read_lines(Path(__file__).with_name(name))][1:]


def _write(path: Path, lines: Iterable[str]) -> None:
    with write_file_atomically(path) as draft:
        draft.write_bytes("".join(f"{line}\n" for line in lines).encode())
