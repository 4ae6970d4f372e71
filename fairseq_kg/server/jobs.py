"""Document translations that outlive the request that started them. They are held in memory only."""

import asyncio
import hmac
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from fairseq_kg.inference.documents import DocumentTranslation
from fairseq_kg.server.errors import create_overload_error, to_http_error

MAX_UNFINISHED_JOB_COUNT, MAX_JOB_COUNT = 8, 64
TRANSLATION_TIMEOUT_SECONDS, RETENTION_SECONDS = 24 * 3600, 3600


@dataclass
class DocumentJob:
    file_name: str
    job_id: str = field(default_factory=lambda: secrets.token_hex(16).upper())
    key: str = field(default_factory=lambda: secrets.token_hex(32).upper())
    start_time: float = field(default_factory=time.monotonic)
    completed_fraction: float = 0
    result: DocumentTranslation | None = None
    error: HTTPException | None = None
    is_delivered: bool = False  # the client has seen the result or the error, so the job may be evicted
    finished: asyncio.Event = field(default_factory=asyncio.Event)

    def report_progress(self, completed_count: int, total_count: int) -> None:
        self.completed_fraction = completed_count / total_count

    def estimate_remaining_seconds(self) -> int | None:
        if not self.completed_fraction:
            return None
        return round((time.monotonic() - self.start_time) * (1 / self.completed_fraction - 1))

    def create_download_response(self) -> Response:
        """The file is an attachment of an inert type, so a browser never renders it in this origin."""
        self.is_delivered = self.finished.is_set()
        if self.result is None:
            raise self.error or HTTPException(503, "the document is still being translated")
        ascii_name = re.sub(r"[^A-Za-z0-9. -]", "_", self.file_name)
        disposition = f"attachment; filename=\"{ascii_name}\"; filename*=UTF-8''{quote(self.file_name)}"
        headers = {"Content-Disposition": disposition}
        return Response(self.result.data, headers=headers, media_type="application/octet-stream")


class JobRegistry:
    """Limits the number and the lifetime of jobs. Its methods must be called from the event loop."""

    def __init__(self) -> None:
        self._jobs: dict[str, DocumentJob] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    @contextmanager
    def create_job(self, file_name: str) -> Iterator[DocumentJob]:
        """Yield a new job, which counts towards the limits, and is removed if the block fails."""
        if sum(not job.finished.is_set() for job in self._jobs.values()) >= MAX_UNFINISHED_JOB_COUNT:
            raise create_overload_error(f"{MAX_UNFINISHED_JOB_COUNT} documents are being translated")
        if len(self._jobs) >= MAX_JOB_COUNT:
            delivered_job = next((job for job in self._jobs.values() if job.is_delivered), None)
            if delivered_job is None:
                raise create_overload_error(f"{MAX_JOB_COUNT} documents have not been downloaded")
            self.remove_job(delivered_job)
        job = DocumentJob(file_name)
        self._jobs[job.job_id] = job
        try:
            yield job
        except BaseException:
            self.remove_job(job)
            raise

    def start_job(self, job: DocumentJob, translate: Callable[[], Awaitable[DocumentTranslation]]) -> None:
        self._tasks[job.job_id] = asyncio.create_task(self._run_job(job, translate))

    def get_job(self, job_id: str, key: str) -> DocumentJob:
        job = self._jobs.get(job_id)
        if job is None or not hmac.compare_digest(key.encode(), job.key.encode()):
            raise HTTPException(
                404, "no document has this ID and key; it may have been downloaded, or expired"
            )
        return job

    def remove_job(self, job: DocumentJob) -> None:
        self._jobs.pop(job.job_id, None)
        if task := self._tasks.pop(job.job_id, None):
            task.cancel()

    def close(self) -> None:
        for job in list(self._jobs.values()):
            self.remove_job(job)

    async def _run_job(
        self, job: DocumentJob, translate: Callable[[], Awaitable[DocumentTranslation]]
    ) -> None:
        try:
            job.result = await asyncio.wait_for(translate(), TRANSLATION_TIMEOUT_SECONDS)
        except TimeoutError:
            job.error = HTTPException(504, f"the translation exceeded {TRANSLATION_TIMEOUT_SECONDS} seconds")
        except Exception as error:
            http_error = to_http_error(error)
            job.error = HTTPException(http_error.status_code, http_error.detail)  # without the traceback
        del translate  # releases the parsed document
        job.finished.set()
        await asyncio.sleep(RETENTION_SECONDS)
        self.remove_job(job)
