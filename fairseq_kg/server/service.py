"""`TranslationService`: the state and the operations that all the APIs share."""

from asyncio import to_thread
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from platformdirs import user_data_path

from fairseq_kg.formats.documents.base import Document, DocumentOptions, Message
from fairseq_kg.inference.documents import DocumentTranslation, ProgressCallback, translate_document
from fairseq_kg.inference.results import MessageTranslation
from fairseq_kg.inference.translator import Translator
from fairseq_kg.linking import Glossary
from fairseq_kg.server.batching import Batcher
from fairseq_kg.server.errors import create_overload_error
from fairseq_kg.server.glossary_store import DEFAULT_GLOSSARY_ID, GlossaryStore
from fairseq_kg.server.jobs import DocumentJob, JobRegistry
from fairseq_kg.server.joined_lines import JoinedLines
from fairseq_kg.server.languages import LanguagePair
from fairseq_kg.server.metrics import Metrics
from fairseq_kg.server.options import ServerOptions
from fairseq_kg.server.plain_text import PlainText
from fairseq_kg.server.uploads import UploadParameters
from kge.errors import InputError

type MarkupParser = Callable[[bytes, DocumentOptions], Document]


class TranslationService:
    def __init__(self, translator: Translator, options: ServerOptions):
        self.options = options
        self.languages = LanguagePair(translator.source_lang, translator.target_lang)
        directory = Path(options.data_directory or user_data_path("fairseq-kg")).expanduser() / "glossaries"
        self.glossary_store = GlossaryStore(directory, self.languages.get_primary_languages())
        self.jobs, self.metrics = JobRegistry(), Metrics()
        self._batcher = Batcher(translator, self.metrics)
        self._queue_length = 0
        self.metrics.queue_length.set_function(lambda: self._queue_length)
        self.metrics.documents.set_function(lambda: len(self.jobs))

    async def translate_texts(
        self,
        texts: Sequence[str],
        glossary_ids: Sequence[str] = (),
        parse_markup: MarkupParser | None = None,
        joins_lines: bool = False,
        splits_sentences: bool = True,
    ) -> list[DocumentTranslation]:
        """Translate `texts` as markup or, without `parse_markup`, as `PlainText`. The results are UTF-8."""
        if self._queue_length >= self.options.max_queue_length:
            raise create_overload_error(f"the limit of {self._queue_length} unfinished requests is reached")
        options = DocumentOptions(*self.languages, encoding="utf-8")

        def prepare_inputs() -> tuple[list[Document], tuple[Glossary, ...]]:
            documents = [
                parse_markup(text.encode(), options) if parse_markup else PlainText(text, joins_lines)
                for text in texts
            ]
            if joins_lines:
                documents = [JoinedLines(document, splits_sentences) for document in documents]
            return documents, self._load_glossaries(glossary_ids)

        self._queue_length += 1
        try:
            return await self._translate_documents(*await to_thread(prepare_inputs))
        finally:
            self._queue_length -= 1

    async def start_file_job(self, upload: UploadParameters, glossary_ids: Sequence[str] = ()) -> DocumentJob:
        """Parse the file first, so that the request that uploads an invalid one gets the error."""

        async def translate_file(document: Document, glossaries: tuple[Glossary, ...]) -> DocumentTranslation:
            return (await self._translate_documents([document], glossaries, job.report_progress))[0]

        with self.jobs.create_job(upload.get_file_name()) as job:
            glossaries = await to_thread(self._load_glossaries, glossary_ids)
            document = await to_thread(upload.parse_upload, self.languages)
            self.jobs.start_job(job, partial(translate_file, document, glossaries))
        return job

    def close(self) -> None:
        self.jobs.close()
        self._batcher.close()

    def _load_glossaries(self, glossary_ids: Sequence[str]) -> tuple[Glossary, ...]:
        """Return the glossaries of a request in order of precedence, with the default one last."""
        glossaries = list(map(self.glossary_store.load_terms, glossary_ids))
        for glossary_id, glossary in zip(glossary_ids, glossaries, strict=True):
            if not glossary and glossary_id != DEFAULT_GLOSSARY_ID:
                raise InputError("the glossary has no dictionary for {} to {}".format(*self.languages))
        return *glossaries, self.glossary_store.load_terms(DEFAULT_GLOSSARY_ID)

    async def _translate_documents(
        self,
        documents: list[Document],
        glossaries: tuple[Glossary, ...],
        report_progress: ProgressCallback | None = None,
    ) -> list[DocumentTranslation]:
        messages = [source.message for document in documents for source in document.messages]
        results = await self._batcher.translate_messages(messages, glossaries, report_progress)
        return await to_thread(self._render_documents, documents, results)

    def _render_documents(
        self, documents: list[Document], results: dict[Message, MessageTranslation]
    ) -> list[DocumentTranslation]:
        outputs = [translate_document(document, partial(map, results.__getitem__)) for document in documents]
        for output in outputs:
            self.metrics.characters.inc(count_characters(output))
            for warning in output.warnings:
                self.metrics.warnings.labels(warning.kind).inc()
        return outputs


def count_characters(result: DocumentTranslation) -> int:
    """Return the length of the source text, without its markup."""
    return sum(len(item.translation.source) for item in result.translations)
