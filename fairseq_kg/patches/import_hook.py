"""Source patches without which `import fairseq` fails on Python 3.15 and torch 2.16.

fairseq's commands import fairseq before they read `--user-dir`, so setup.py installs this file as a top-level
module that Python runs at start-up. It therefore imports nothing until a patched module is requested. It
changes no global object: the patches apply to the source text of three fairseq modules, in memory.
"""

import sys

_DEFINE_MISSING_TYPE = (
    "from dataclasses import _MISSING_TYPE,",
    "from dataclasses import MISSING as _ABSENT; _MISSING_TYPE = type(_ABSENT); from dataclasses import",
)
# (original text, replacement) by module. No replacement changes a line number.
SOURCE_PATCHES = {
    "fairseq.dataclass.configs": [_DEFINE_MISSING_TYPE],
    "fairseq.dataclass.utils": [
        _DEFINE_MISSING_TYPE,
        # The repr of Optional[str] is "str | None" since Python 3.14.
        ('typestring.startswith("typing.Optional")', 'typestring.endswith(" | None")'),
    ],
    "fairseq.models.model_utils": [("@torch.jit.script", "")],
}


class FairseqFinder:
    """A meta path finder that declines every module except those in `SOURCE_PATCHES`."""

    @staticmethod
    def find_spec(name: str, path: list[str] | None = None, target: object = None) -> object:
        if name not in SOURCE_PATCHES:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        class PatchingLoader(SourceFileLoader):
            def get_code(self, fullname: str):  # type: ignore[no-untyped-def]
                """Compile the patched source, bypassing the bytecode cache."""
                source = self.get_source(fullname) or ""
                for original, replacement in SOURCE_PATCHES[fullname]:
                    source = source.replace(original, replacement)
                return self.source_to_code(source, self.path)

        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = PatchingLoader(name, spec.origin)
        return spec


def install_finder() -> None:
    """The entry point in fairseq_kg.start."""
    sys.meta_path.insert(0, FairseqFinder)  # type: ignore[arg-type]
