"""Dynamic batching: the requests that arrive while all workers are busy are translated together."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import islice
from math import ceil
from typing import NamedTuple

import joblib

from fairseq_kg.formats.documents.base import Message, get_plain_text
from fairseq_kg.inference.documents import ProgressCallback
from fairseq_kg.inference.results import MessageTranslation
from fairseq_kg.inference.translator import Translator
from fairseq_kg.linking import Glossary
from fairseq_kg.server.metrics import Metrics

# About one batch of the decoder. A larger one would be no faster, and would delay other requests.
MAX_BATCH_CHARACTERS = {"cpu": 2500, "cuda": 16000}
_MIN_WORKER_COUNT = 2
_LINGER_FRACTION, _MAX_LINGER_SECONDS = 0.2, 0.25  # the fraction is of the previous batch's duration
_MESSAGE_OVERHEAD_CHARACTERS = 10  # bounds the number of very short messages in a batch

type _ChunkResult = list[MessageTranslation] | Exception
type _ChunkQueue = dict[asyncio.Future[list[MessageTranslation]], _Chunk]  # in order of arrival


class _Chunk(NamedTuple):
    """Messages of one request. They fit in one batch, unless there is only one."""

    messages: list[Message]
    size: int
    glossaries: tuple[Glossary, ...]


class Batcher:
    """Runs a translator on worker threads. Its methods must be called from the event loop."""

    def __init__(self, translator: Translator, metrics: Metrics):
        self._translator, self._metrics = translator, metrics
        self._max_size = MAX_BATCH_CHARACTERS[translator.device]
        self._worker_count = max(_MIN_WORKER_COUNT, joblib.cpu_count() if translator.device == "cpu" else 0)
        self._executor = ThreadPoolExecutor(self._worker_count, "translation")
        self._queue: _ChunkQueue = {}
        self._workers: set[asyncio.Task[None]] = set()
        self._running_chunk_count, self._chunk_added = 0, asyncio.Event()
        # Long requests queue no more chunks than there are workers, so a short one waits for one batch.
        self._long_request_semaphore = asyncio.Semaphore(self._worker_count)
        # A message that exceeds a batch cannot be interrupted, so such messages must not occupy all workers.
        self._oversized_semaphore = asyncio.Semaphore(self._worker_count - 1)

    async def translate_messages(
        self,
        messages: Sequence[Message],
        glossaries: tuple[Glossary, ...],
        report_progress: ProgressCallback | None = None,
    ) -> dict[Message, MessageTranslation]:
        """Return the translation of each of `messages`. Cancellation discards the chunks not yet started."""
        chunks = list(self._iter_chunks(messages, glossaries))
        results: dict[Message, MessageTranslation] = {}
        remaining_chunks, completed_count = iter(chunks), 0

        async def translate_remaining_chunks() -> None:
            nonlocal completed_count
            for chunk in remaining_chunks:
                async with (
                    self._oversized_semaphore if chunk.size > self._max_size else nullcontext(),
                    self._long_request_semaphore if len(chunks) > 1 else nullcontext(),
                ):
                    results.update(zip(chunk.messages, await self._translate_chunk(chunk), strict=True))
                completed_count += 1
                if report_progress:
                    report_progress(completed_count, len(chunks))

        try:
            async with asyncio.TaskGroup() as group:
                for _ in chunks[: self._worker_count]:
                    group.create_task(translate_remaining_chunks())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return results

    def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _iter_chunks(self, messages: Sequence[Message], glossaries: tuple[Glossary, ...]) -> Iterator[_Chunk]:
        """Group the distinct messages by length, which minimizes padding."""
        sizes = {message: len(get_plain_text(message)) + _MESSAGE_OVERHEAD_CHARACTERS for message in messages}
        group, size = list[Message](), 0
        for message in sorted(sizes, key=sizes.__getitem__):
            if group and size + sizes[message] > self._max_size:
                yield _Chunk(group, size, glossaries)
                group, size = [], 0
            group.append(message)
            size += sizes[message]
        if group:
            yield _Chunk(group, size, glossaries)

    async def _translate_chunk(self, chunk: _Chunk) -> list[MessageTranslation]:
        future = asyncio.get_running_loop().create_future()
        self._queue[future] = chunk
        self._chunk_added.set()
        if len(self._workers) < self._worker_count:
            self._workers.add(asyncio.create_task(self._process_queue()))
        try:
            return await future
        finally:
            self._queue.pop(future, None)

    async def _process_queue(self) -> None:
        try:
            while self._queue:
                batch, start_time = self._pop_batch(), time.monotonic()
                await self._run_batch(batch)
                if len(batch) > 1 and self._running_chunk_count:
                    timeout = min(_LINGER_FRACTION * (time.monotonic() - start_time), _MAX_LINGER_SECONDS)
                    await self._wait_for_queue_length(self._compute_batch_length(len(batch)), timeout)
        finally:
            self._workers.discard(asyncio.current_task())

    async def _wait_for_queue_length(self, length: int, timeout: float) -> None:
        """Let the clients of a finished batch send their next requests, which would otherwise be split up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while len(self._queue) < length:
                    self._chunk_added.clear()
                    await self._chunk_added.wait()

    def _compute_batch_length(self, expected_chunk_count: int = 0) -> int:
        """Divide the chunks equally, because a worker with a small batch uses its core inefficiently."""
        return ceil(
            (len(self._queue) + self._running_chunk_count + expected_chunk_count) / self._worker_count
        )

    def _pop_batch(self) -> _ChunkQueue:
        """Remove the oldest chunk, and the later ones that have the same glossaries and fit."""
        max_count = self._compute_batch_length()
        (first_future, first_chunk), *others = self._queue.items()
        futures, size = [first_future], first_chunk.size
        for future, chunk in others:
            fits = len(futures) < max_count and size + chunk.size <= self._max_size
            if fits and chunk.glossaries == first_chunk.glossaries:
                futures.append(future)
                size += chunk.size
        return {future: self._queue.pop(future) for future in futures}

    async def _run_batch(self, batch: _ChunkQueue) -> None:
        self._running_chunk_count += len(batch)
        loop = asyncio.get_running_loop()
        results = await loop.run_in_executor(self._executor, self._translate_batch, list(batch.values()))
        self._running_chunk_count -= len(batch)
        for future, result in zip(batch, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

    def _translate_batch(self, chunks: list[_Chunk]) -> list[_ChunkResult]:
        """If the batch fails, translate each chunk separately, so that only the cause gets the error."""
        messages = [message for chunk in chunks for message in chunk.messages]
        self._metrics.batch_sizes.observe(len(messages))
        try:
            results = iter(list(self._translator.stream_messages(messages, glossary=chunks[0].glossaries)))
        except Exception as error:
            if len(chunks) == 1:
                return [error]
            return [result for chunk in chunks for result in self._translate_batch([chunk])]
        return [list(islice(results, len(chunk.messages))) for chunk in chunks]
