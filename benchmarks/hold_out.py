"""Split a parallel corpus into OUT/train and OUT/short-test, with no source sentence in both."""

import random
from pathlib import Path

from fairseq_kg.formats.parallel import read_pairs
from measuring import create_parser

LANGUAGES = ("en", "de")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("prefix")
    parser.add_argument("out", type=Path)
    parser.add_argument("--sentences", type=int, default=3000)
    args = parser.parse_args()

    pairs = list(read_pairs(Path(args.prefix), *LANGUAGES))
    test = dict(random.Random(0).sample(pairs, args.sentences))
    train = [pair for pair in pairs if pair[0] not in test]
    args.out.mkdir(parents=True, exist_ok=True)
    for name, split in (("train", train), ("short-test", test.items())):
        for language, lines in zip(LANGUAGES, zip(*split, strict=True), strict=True):
            (args.out / f"{name}.{language}").write_bytes("".join(f"{line}\n" for line in lines).encode())


if __name__ == "__main__":
    main()
