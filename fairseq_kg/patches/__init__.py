"""Fixes to fairseq. They affect any process that loads the plugin; docs/fairseq.md lists them."""

from functools import cache

# Lazy, because most of these modules import fairseq, and importing this package must have no side effect.
lazy from fairseq_kg.patches.batching import patch_batch_by_size
lazy from fairseq_kg.patches.checkpoints import (
    allow_checkpoint_types,
    patch_checkpoint_copy,
    patch_checkpoint_load,
    patch_checkpoint_save,
)
lazy from fairseq_kg.patches.console import import_fairseq_quietly, patch_excepthook, suppress_warnings
lazy from fairseq_kg.patches.interactive import patch_interactive_reader
lazy from fairseq_kg.patches.literal_eval import patch_eval
lazy from fairseq_kg.patches.scoring import patch_build_scorer
lazy from fairseq_kg.patches.workers import preload_worker_modules
lazy from kge.utils.memory import keep_freed_memory


@cache
def apply_patches() -> None:
    """Import fairseq and patch it, once per process."""
    import_fairseq_quietly()  # must precede any other import of fairseq
    patch_batch_by_size()
    allow_checkpoint_types()
    patch_checkpoint_save()
    patch_checkpoint_load()
    patch_checkpoint_copy()
    patch_eval()
    patch_build_scorer()
    patch_interactive_reader()
    patch_excepthook()
    preload_worker_modules()
    keep_freed_memory()
    suppress_warnings()
