"""Every feature, through its command and its Python call, on a small and a large input, beside a peer.

    pip install ".[benchmarks,pretrained]"
    python benchmarks/breadth.py --graphs SMALL LARGE --out DIR \\
        --run RUN --text PREFIX... --graph FILE --names FILE --pretrained NAME

RUN is a directory of `fairseq-kg run --method tag subword` on that graph; without it only kge is timed.
A command is a whole process, and so is the peer's script. A call comes after the imports and the
loading of a model; a short one is repeated, and the median is reported. Later features use what earlier ones
left in DIR, so `--only` needs a whole run before it.
"""

import json
import os
import re
import shlex
import shutil
import statistics
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from features.feature import Feature
from measuring import create_parser, measure_process, print_header, print_row, time_call

SIZES = "small", "large"
_REPEAT_UNDER_SECONDS, _REPEATS = 1.0, 5


def load_features(package: str) -> dict[str, Feature]:
    """List the features for the inputs in the working directory."""
    return import_module(f"features.{package}").list_features()


def run_worker(package: str, name: str, side: str) -> None:
    """In a child process, print the time of a call, and the time that repeating it added."""
    call = getattr(load_features(package)[name], side)()
    first = time_call(call)
    repeats = [
        time_call(call)
        for _ in range(_REPEATS if first < _REPEAT_UNDER_SECONDS and "import" not in name else 0)
    ]
    print(f"\n{json.dumps([statistics.median(repeats or [first]), sum(repeats)])}")


def run_command(feature: Feature, **options: object) -> tuple[float, float]:
    arguments = shlex.split(feature.command)
    for flag in {"--out", "--save-dir"}.intersection(arguments):
        shutil.rmtree(arguments[arguments.index(flag) + 1], ignore_errors=True)
    return measure_process(
        *arguments, stdin=Path(feature.stdin).read_text() if feature.stdin else "", **options
    )[:2]


def compare_feature(package: str, name: str, size: str, feature: Feature) -> None:
    def measure_side(loader_name: str) -> tuple[float, float, float]:
        run = measure_process("python", Path(__file__).resolve(), "--work", package, name, loader_name)
        call, repeating = json.loads(run.output.splitlines()[-1])
        return run.seconds - repeating, call, run.gigabytes

    command, peak = run_command(feature)
    call, (peer_process, peer_call, peer_peak) = (
        measure_side("load_workload")[1],
        measure_side("load_peer_workload"),
    )
    print_row(
        *(name, feature.peer_name, size, f"{command:.1f}", f"{peer_process / command:.1f}x"),
        *(
            f"{call:.2g}" if call < 10 else f"{call:.0f}",
            f"{peer_call / call:,.1f}x",
            f"{peak:.2f} / {peer_peak:.2f}",
        ),
    )


def measure_compilation() -> None:
    """Time commands with an empty numba cache, and again with the cache that they filled."""
    print_header("seconds", "first run", "second run", "kernels compiled by the second")
    features = load_features("graphs")
    for name in ("train ComplEx", "train RotatE", "query"):
        with TemporaryDirectory() as cache:
            env = os.environ | {"NUMBA_CACHE_DIR": cache}
            first, before = run_command(features[name], env=env)[0], set(Path(cache).rglob("*.nbc"))
            second = run_command(features[name], env=env)[0]
            print_row(name, f"{first:.1f}", f"{second:.1f}", len(set(Path(cache).rglob("*.nbc")) - before))


def main() -> None:
    parser = create_parser(__doc__)
    for name, count in {
        "graphs": 2,
        "text": "+",
        "out": None,
        "run": None,
        "graph": None,
        "names": None,
    }.items():
        parser.add_argument(
            f"--{name}",
            nargs=count,
            type=lambda path: Path(path).resolve(),
            required=name in ("graphs", "out"),
        )
    parser.add_argument("--pretrained", default="google-t5/t5-small")
    parser.add_argument("--only", default="", help="a pattern for the names of features, or compilation")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    args = parser.parse_args()
    print_header(
        "feature",
        "peer",
        "input",
        "command, s",
        "ratio",
        "call, s",
        "ratio",
        "peak GB, ours / the peer's",
        left=3,
    )
    for package in ("graphs", "translation") if args.run else ("graphs",):
        for size in args.sizes:
            (directory := args.out / package / size).mkdir(parents=True, exist_ok=True)
            os.chdir(directory)
            import_module(f"features.{package}").write_inputs(args, size == "large")
            for name, feature in load_features(package).items():
                if re.search(args.only, name) and (size == "small" or feature.has_input):
                    compare_feature(package, name, size if feature.has_input else "", feature)
    if re.search(args.only, "compilation"):
        print()
        os.chdir(args.out / "graphs" / args.sizes[0])
        measure_compilation()


if __name__ == "__main__":
    run_worker(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
