"""fairseq tasks. fairseq imports every module of this package when given `--user-dir fairseq_kg`."""

from fairseq_kg import patches

patches.apply_patches()
