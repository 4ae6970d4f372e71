"""The server's configuration. `--help` is generated from it, so this module imports nothing heavy."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from annotated_types import Ge, Le

from kge.errors import InputError
from kge.utils.validation import validate_fields

API_KEY_VARIABLE = "FAIRSEQ_KG_API_KEY"


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """The address, the key and the limits of a translation server.

    Attributes:
        host: The address to listen on. Any but a loopback address requires an API key.
        port: The port to listen on. 0 selects an unused one.
        api_key: The key that clients must send. The default is the environment variable FAIRSEQ_KG_API_KEY.
        data_directory: The directory for stored glossaries. The default is the user's data directory.
        max_text_bytes: The size limit of a request with text. A larger one gets status 413.
        max_file_bytes: The size limit of a request with a file or a glossary. A larger one gets status 413.
        max_queue_length: The limit on unfinished translation requests. A further one gets status 429.
    """

    host: str = "127.0.0.1"
    port: Annotated[int, Ge(0), Le(65535)] = 5000
    api_key: str | None = field(default=None, repr=False)
    data_directory: Path | None = None
    max_text_bytes: Annotated[int, Ge(1)] = 128 * 1024
    max_file_bytes: Annotated[int, Ge(1)] = 10 * 1024 * 1024
    max_queue_length: Annotated[int, Ge(1)] = 256

    def __post_init__(self) -> None:
        validate_fields(self)
        if self.api_key is None:
            object.__setattr__(self, "api_key", os.environ.get(API_KEY_VARIABLE) or None)
        if self.api_key is None and not is_loopback_host(self.host):
            raise InputError(
                f"{self.host!r} is not a loopback address, so `api_key` or the environment variable "
                f"{API_KEY_VARIABLE} is required"
            )
        if self.api_key is not None and not re.fullmatch("[!-~]+", self.api_key):
            raise InputError("`api_key` must be one or more printable ASCII characters, without spaces")


def is_loopback_host(host: str) -> bool:
    """Whether `host` is "localhost" or a loopback address. No name is resolved, since DNS is not trusted."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
