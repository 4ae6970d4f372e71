"""Compare `fairseq-kg serve` with the Python calls that `translate` makes, on the same model and text.

It measures the throughput of concurrent clients that send one sentence per request, the responses that are
lost or that belong to another request, and the latency of a short sentence on an idle server. Start-up is
excluded on both sides. The server listens on an unused loopback port.
"""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import fairseq_kg
from fairseq_kg.formats.lines import read_lines
from measuring import create_parser, print_header, print_row, time_call

HOST = "127.0.0.1"
SHORT_SENTENCE = "The weather is nice today."
WARM_UP_COUNT = 16
TIMEOUT_SECONDS = 300
GLOSSARY_TARGETS = "Deckel", "Kappe", "Haube", "Klappe"


@contextmanager
def start_server(model: str) -> Iterator[int]:
    """Yield the server's port."""
    program = Path(sys.executable).with_name("fairseq-kg")
    with TemporaryDirectory() as directory:
        command = [
            program,
            "serve",
            model,
            *["-s", "en", "-t", "de", "--port", "0", "--data-directory"],
            directory,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield int(next(line for line in process.stderr if HOST in line).rpartition(":")[2])
            finally:
                process.terminate()


def post_json(connection: HTTPConnection, path: str, body: dict) -> dict:
    connection.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    return json.load(connection.getresponse())


def read_metric(port: int, name: str) -> float:
    connection = HTTPConnection(HOST, port)
    connection.request("GET", "/metrics")
    return float(re.search(rf"(?m)^{name} (.*)", connection.getresponse().read().decode())[1])


async def send_requests(port: int, bodies: list[dict], client_count: int) -> list[str | None]:
    """Return each translation, or None if it is lost. Raw streams use far less CPU than an HTTP library."""
    results: list[str | None] = [None] * len(bodies)
    remaining_bodies = enumerate(bodies)

    async def run_client() -> None:
        reader, writer = await asyncio.open_connection(HOST, port)
        for index, body in remaining_bodies:
            data = json.dumps(body | {"target_lang": "DE"})
            headers = f"Host: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
            writer.write(f"POST /v2/translate HTTP/1.1\r\n{headers}\r\n\r\n{data}".encode())
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), TIMEOUT_SECONDS)
            response = json.loads(
                await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            )
            if head.startswith(b"HTTP/1.1 200"):
                results[index] = response["translations"][0]["text"]
        writer.close()

    await asyncio.gather(*(run_client() for _ in range(client_count)), return_exceptions=True)
    return results


def measure_throughput(
    translator: fairseq_kg.Translator, port: int, lines: list[str], client_count: int
) -> None:
    def translate_over_http(texts: list[str]) -> None:
        assert None not in asyncio.run(
            send_requests(port, [{"text": [text]} for text in texts], client_count)
        )

    def translate_as_file(texts: list[str]) -> None:
        list(translator.stream(texts))

    warm_up_lines, lines = lines[:WARM_UP_COUNT], lines[WARM_UP_COUNT:]
    print_header("one sentence per line or request", "sentences/s", "CPU ms/sentence")
    rates = []
    for title, translate, get_cpu_seconds in (
        ("translate", translate_as_file, time.process_time),
        (
            f"serve, {client_count} clients",
            translate_over_http,
            partial(read_metric, port, "process_cpu_seconds_total"),
        ),
    ):
        translate(warm_up_lines)
        start_seconds = get_cpu_seconds()
        rates.append(len(lines) / time_call(partial(translate, lines)))
        print_row(title, f"{rates[-1]:.1f}", f"{1000 * (get_cpu_seconds() - start_seconds) / len(lines):.1f}")
    batch_count = read_metric(port, "fairseq_kg_batch_size_count")
    batch_size = read_metric(port, "fairseq_kg_batch_size_sum") / batch_count
    print(
        f"\nserve has {rates[1] / rates[0]:.0%} of the throughput, with {batch_size:.1f} sentences per batch."
    )


def count_wrong_responses(port: int, request_count: int, client_count: int) -> None:
    """A response must have its request's unique placeholder, and the term of its request's glossary."""
    entries = ({"entries": f"lid\t{target}", "name": target} for target in GLOSSARY_TARGETS)
    glossary_ids = [
        post_json(
            HTTPConnection(HOST, port), "/v2/glossaries", {"source_lang": "en", "target_lang": "de", **body}
        )["glossary_id"]
        for body in entries
    ]
    cases = [(f"{{item{index}}}", index % len(glossary_ids)) for index in range(request_count)]
    bodies = [
        {"text": [f"{placeholder}: the lid"], "glossary_id": glossary_ids[index]}
        for placeholder, index in cases
    ]
    results = asyncio.run(send_requests(port, bodies, client_count))
    crossed_count = sum(
        text is not None and not (placeholder in text and GLOSSARY_TARGETS[index] in text)
        for text, (placeholder, index) in zip(results, cases, strict=True)
    )
    print(f"Of {request_count} requests, {results.count(None)} were lost and {crossed_count} were crossed.")


def measure_latency(translator: fairseq_kg.Translator, port: int, repeat_count: int) -> None:
    body = {"text": [SHORT_SENTENCE], "target_lang": "DE"}
    calls = (
        partial(translator.translate, [SHORT_SENTENCE]),
        partial(post_json, HTTPConnection(HOST, port), "/v2/translate", body),
    )
    samples = [[1000 * time_call(call) for call in calls] for _ in range(repeat_count)]
    python_median, http_median = map(statistics.median, zip(*samples, strict=True))
    print(
        f"A short sentence takes {python_median:.1f} ms in Python and {http_median:.1f} ms over HTTP, "
        f"which is {http_median - python_median:.1f} ms more (medians of {repeat_count})."
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("text", type=Path, help="English sentences, one per line")
    parser.add_argument("--model", default="google-t5/t5-small", help="an English-German model")
    parser.add_argument("--sentences", type=int, default=1000, help="for the throughput; 0 skips it")
    parser.add_argument("--requests", type=int, default=10_000, help="for lost and crossed responses")
    parser.add_argument("--repeats", type=int, default=100, help="for the latency; 0 skips it")
    parser.add_argument("--clients", type=int, default=32)
    arguments = parser.parse_args()
    translator = fairseq_kg.Translator(arguments.model, source_lang="en", target_lang="de")
    with start_server(arguments.model) as port:
        if arguments.sentences:
            lines = list(islice(read_lines(arguments.text), WARM_UP_COUNT + arguments.sentences))
            measure_throughput(translator, port, lines, arguments.clients)
        if arguments.repeats:
            measure_latency(translator, port, arguments.repeats)
        count_wrong_responses(port, arguments.requests, arguments.clients)


if __name__ == "__main__":
    main()
