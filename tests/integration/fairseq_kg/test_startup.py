import pytest


def test_startup_imports_only_the_hook(command):
    modules = command("python", "-c", "import sys; print(*sys.modules)").stdout.split()
    assert "_fairseq_kg_import_hook" in modules
    assert not {"fairseq", "fairseq_kg", "kge", "torch", "dataclasses"} & set(modules)


def test_importing_fairseq_changes_neither_dataclasses_nor_torch(command):
    code = (
        "import dataclasses, torch; get_names = lambda: (dir(dataclasses), hasattr(torch.jit, 'script')); "
        "before = get_names(); import fairseq; print(before == get_names())"
    )
    assert command("python", "-c", code).stdout == "True\n"


@pytest.mark.parametrize("package", ["kge", "fairseq_kg"])
def test_help_imports_no_numerical_library(command, package):
    code = f"import sys, {package}.cli; {package}.cli.app.help_print([]); print(*sys.modules)"
    assert not {"torch", "numpy", "polars", "fairseq"} & set(command("python", "-c", code).stdout.split())


def test_importing_patches_package_applies_no_patch(command):
    code = "import sys, fairseq_kg.patches.import_hook; print(*sys.modules)"
    assert not {"torch", "fairseq"} & set(command("python", "-c", code).stdout.split())
