"""A fix to the start-up of data loader workers under the forkserver start method."""

import multiprocessing
import re
import sys

_FAIRSEQ_COMMAND = re.compile(r"(fairseq-(?!kg)[a-z-]+(\.exe)?|fairseq_cli[/\\]\w+\.py)$")


def preload_worker_modules() -> None:
    """In fairseq's commands, import the plugin once in the fork server instead of in each worker.

    The default preloads only a `__main__` script, which repeats fairseq's import-time log messages. Under
    `python -m` it preloads nothing, so each worker imports torch. Other programs keep their own preload list.
    """
    if _FAIRSEQ_COMMAND.search(sys.argv[0]) and "forkserver" in multiprocessing.get_all_start_methods():
        multiprocessing.set_forkserver_preload(
            ["fairseq_kg.tasks.kg_translation", "fairseq_kg.tasks.kg_seq2seq"]
        )
