"""`serve`: the entry point, which can be imported without the `server` extra."""

from fairseq_kg.config import require_extra
from fairseq_kg.inference.translator import Translator
from fairseq_kg.server.options import ServerOptions


def serve(translator: Translator, options: ServerOptions | None = None) -> None:
    """Serve `translator` over HTTP until SIGINT or SIGTERM, and then finish the requests in progress.

    The server has the APIs of DeepL and LibreTranslate, and a web page. Its URL is logged.
    """
    with require_extra("server"):
        from fairseq_kg.server.http_server import HttpServer

    HttpServer(translator, options or ServerOptions()).run_until_stopped()
