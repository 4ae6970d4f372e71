"""The server's Prometheus metrics. No label contains request data."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_DURATION_BUCKETS = 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300
_BATCH_SIZE_BUCKETS = 1, 2, 4, 8, 16, 32, 64, 128


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "fairseq_kg_requests", "Finished requests.", ["route", "status"], registry=registry
        )
        self._durations = Histogram(
            "fairseq_kg_request_duration_seconds",
            "The duration of requests.",
            ["route"],
            registry=registry,
            buckets=_DURATION_BUCKETS,
        )
        self.batch_sizes = Histogram(
            "fairseq_kg_batch_size",
            "The segments in a batch.",
            registry=registry,
            buckets=_BATCH_SIZE_BUCKETS,
        )
        self.characters = Counter("fairseq_kg_characters", "Translated source characters.", registry=registry)
        self.warnings = Counter("fairseq_kg_warnings", "Failed output checks.", ["kind"], registry=registry)
        self.queue_length = Gauge("fairseq_kg_queue_length", "Unfinished translations.", registry=registry)
        self.documents = Gauge("fairseq_kg_documents", "Documents held in memory.", registry=registry)

    def record_request(self, route: str, status_code: int, seconds: float) -> None:
        self._requests.labels(route, status_code).inc()
        self._durations.labels(route).observe(seconds)

    def get_character_count(self) -> int:
        return int(self.registry.get_sample_value("fairseq_kg_characters_total") or 0)
