"""Time and peak memory of `kge.read_graph` on seeded random graphs, each read in a fresh process."""

import tempfile
from pathlib import Path

from generated import write_graph
from measuring import create_parser, measure_process, print_header, print_row

TRIPLES_PER_ENTITY = 10
_LINK = "<http://example.org/entity/Q{}> <http://example.org/property/P{}> "
# The suffix, and a line template for three ids. Literals are skipped, so they should cost no memory.
FORMATS = {
    "tsv": (".tsv", "entity/number_{}\trelation_{}\tentity/number_{}"),
    "tsv-accents": (".tsv", "entité/numéro_{}\trelation_{}\tentité/numéro_{}"),
    "csv": (".csv", "entity/number_{},relation_{},entity/number_{}"),
    "nt": (".nt", _LINK + "<http://example.org/entity/Q{}> ."),
    "nt-literals": (".nt", _LINK + '"the value {}" .'),
}
_READ = "import sys, kge; print(len(kge.read_graph(sys.argv[1], [('a', 'r', 'b')]).train) - 1)"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=["tsv", "nt", "nt-literals"])
    parser.add_argument("--millions", nargs="+", type=float, default=[1, 10])
    args = parser.parse_args()

    print_header("format", "lines", "file MB", "triples kept", "seconds", "peak GB")
    for name in args.formats:
        suffix, line = FORMATS[name]
        for lines in (round(1e6 * millions) for millions in args.millions):
            with tempfile.TemporaryDirectory() as directory:
                write_graph(
                    path := Path(directory, f"graph{suffix}"),
                    max(1, lines // TRIPLES_PER_ENTITY),
                    lines,
                    line,
                )
                run = measure_process("python", "-c", _READ, path)
                sizes = f"{lines:,}", f"{path.stat().st_size / 1e6:.0f}", f"{int(run.output):,}"
                print_row(name, *sizes, f"{run.seconds:.1f}", f"{run.gigabytes:.2f}")


if __name__ == "__main__":
    main()
