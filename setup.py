"""The build step that installs the fairseq import hook. All metadata is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

HOOK_MODULE = "_fairseq_kg_import_hook"


class BuildWithImportHook(build_py):
    """Add the hook as a top-level module, and the `.start` file (PEP 829) that activates it."""

    def run(self) -> None:
        # setuptools never cleans build_lib, so modules of an earlier version would be packaged again.
        for package in ("kge", "fairseq_kg"):
            shutil.rmtree(Path(self.build_lib, package), ignore_errors=True)
        super().run()
        root = Path(
            self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        )
        shutil.copyfile("fairseq_kg/patches/import_hook.py", root / f"{HOOK_MODULE}.py")
        (root / "fairseq_kg.start").write_text(f"{HOOK_MODULE}:install_finder\n", encoding="utf-8")


setup(cmdclass={"build_py": BuildWithImportHook})
