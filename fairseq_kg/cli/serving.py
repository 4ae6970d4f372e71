"""The command that serves translations over HTTP."""

from typing import Annotated

from cyclopts import Parameter

import fairseq_kg
from fairseq_kg.config import Device, Files, Precision
from fairseq_kg.server.options import ServerOptions
from kge.utils.table_flags import NO_TABLE_FLAGS, TableFlags


def serve_translations(
    model: str | None = None,
    /,
    *,
    source_lang: Annotated[str | None, Parameter(alias="-s")] = None,
    target_lang: Annotated[str | None, Parameter(alias="-t")] = None,
    glossary: Files = (),
    names: Files = (),
    graph: Files = (),
    beam: int = 5,
    precision: Precision | None = None,
    device: Device | None = None,
    options: Annotated[ServerOptions | None, Parameter(name="*")] = None,
    table: TableFlags = NO_TABLE_FLAGS,
) -> None:
    """Serve the APIs of DeepL and LibreTranslate, and a web page, until interrupted.

    Args:
        model: A model directory or a Hugging Face model, as for translate.
        source_lang: The source language, for a Hugging Face model.
        target_lang: The target language, for a Hugging Face model.
        glossary: Glossaries (TSV, CSV, XLSX or TBX) that apply to every request.
        names: Names files that apply to every request.
        graph: Graph files that supply names to a Hugging Face model.
        beam: The beam size.
        precision: The default is int8 on a CPU and float32 on a GPU.
        device: The default is the GPU, if one is available.
    """
    graph, names, glossary = table.wrap_groups(graph, names, glossary)
    translator = fairseq_kg.Translator(
        model, names, beam, precision, source_lang, target_lang, graph, device, glossary
    )
    fairseq_kg.serve(translator, options)
