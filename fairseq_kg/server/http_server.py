"""The listening socket, and the uvicorn server that runs the application on it."""

import logging
import signal
import socket
import threading
from contextlib import ExitStack

import uvicorn

from fairseq_kg.inference.translator import Translator
from fairseq_kg.server.app import create_app
from fairseq_kg.server.options import ServerOptions
from fairseq_kg.server.service import TranslationService
from kge.errors import InputError

SHUTDOWN_TIMEOUT_SECONDS = 30
_BACKLOG = 2048

log = logging.getLogger(__name__)


class HttpServer(uvicorn.Server):
    """Listens at `url` as soon as it is constructed. Setting `should_exit` stops it."""

    def __init__(self, translator: Translator, options: ServerOptions):
        self.service = TranslationService(translator, options)
        config = uvicorn.Config(
            create_app(self.service),
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,  # a query string may contain text or a key
            server_header=False,
            backlog=_BACKLOG,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        super().__init__(config)
        self._listener = _create_listener(options.host, options.port)
        host, port = self._listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def run_until_stopped(self) -> None:
        with self._listener, ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                # uvicorn raises the signal again after shutting down, which by default kills the process.
                stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, self.handle_exit))
            log.info("glossaries are stored in %s", self.service.glossary_store.directory)
            log.info("translating %s to %s at %s", *self.service.languages, self.url)
            self.run([self._listener])


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; choose another `host` or `port`"
        ) from None
    # Connections inherit this option. Without it, delayed acknowledgements add 40 ms to each response.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
