import asyncio

import pytest

from fairseq_kg.linking import read_glossary
from fairseq_kg.server.batching import MAX_BATCH_CHARACTERS, Batcher
from fairseq_kg.server.metrics import Metrics
from fixtures.server import FakeTranslator, wait_until

BATCH_SIZE = MAX_BATCH_CHARACTERS["cpu"]


class Harness:
    """A batcher with two workers."""

    def __init__(self):
        self.translator = FakeTranslator()
        self.batcher = Batcher(self.translator, Metrics())

    async def submit(self, *texts, glossaries=(), expected_batch_count=0):
        async def translate_texts():
            results = await self.batcher.translate_messages([(text,) for text in texts], glossaries)
            return [results[text,].translation.text for text in texts]

        task = asyncio.create_task(translate_texts())
        await asyncio.to_thread(wait_until, lambda: len(self.translator.batches) >= expected_batch_count)
        for _ in range(5):  # lets the task reach the queue
            await asyncio.sleep(0)
        return task

    async def occupy_workers(self):
        return [await self.submit("block", expected_batch_count=count) for count in (1, 2)]


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    harness = Harness()
    yield harness
    harness.translator.unblocked.release(1000)


def test_waiting_requests_are_batched_by_glossary(harness):
    async def run_scenario():
        glossaries = [(read_glossary({"lid": target}, "en", "de"),) for target in ("Deckel", "Kappe")]
        await harness.occupy_workers()
        tasks = [await harness.submit(f"lid {index}", glossaries=glossaries[index % 2]) for index in range(4)]
        harness.translator.unblocked.release()
        return await asyncio.gather(*tasks)

    assert asyncio.run(run_scenario()) == [["Deckel 0"], ["Kappe 1"], ["Deckel 2"], ["Kappe 3"]]
    assert harness.translator.batches[2:] == [["lid 0", "lid 2"], ["lid 1", "lid 3"]]


def test_failed_and_cancelled_requests_do_not_affect_their_batch(harness):
    async def run_scenario():
        await harness.occupy_workers()
        tasks = [await harness.submit(text) for text in ("one", "crash", "cancelled", "two", "invalid")]
        tasks[2].cancel()
        await asyncio.wait([tasks[2]])
        harness.translator.unblocked.release()
        return await asyncio.gather(*tasks, return_exceptions=True)

    results = [
        item if isinstance(item, list) else type(item).__name__ for item in asyncio.run(run_scenario())
    ]
    assert results == [["ONE"], "RuntimeError", "CancelledError", ["TWO"], "InputError"]
    assert harness.translator.batches[2] == ["one", "crash", "two"]


def test_short_request_waits_for_one_batch_of_long_ones(harness):
    texts = [f"block {index} " + "x" * (BATCH_SIZE // 2) for index in range(6)]

    async def run_scenario():
        long_tasks = [await harness.submit(*texts, *texts, expected_batch_count=2) for _ in range(3)]
        short_task = await harness.submit("one")
        harness.translator.unblocked.release()
        assert await short_task == ["ONE"]
        harness.translator.unblocked.release(100)
        return await asyncio.gather(*long_tasks)

    assert asyncio.run(run_scenario()) == [[text.upper() for text in texts] * 2] * 3
    assert len(harness.translator.batches) == 3 * len(texts) + 1


def test_oversized_messages_leave_one_worker_free(harness):
    async def run_scenario():
        tasks = [await harness.submit("block " + "x" * BATCH_SIZE, expected_batch_count=1) for _ in range(3)]
        return await (await harness.submit("one")), [task.done() for task in tasks]

    assert asyncio.run(run_scenario()) == (["ONE"], [False] * 3)
