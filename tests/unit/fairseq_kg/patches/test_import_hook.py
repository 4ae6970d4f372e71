from importlib.metadata import distribution

import pytest

from fairseq_kg.patches.import_hook import SOURCE_PATCHES


@pytest.mark.parametrize("module", SOURCE_PATCHES)
def test_source_patches_match_installed_fairseq(module):
    source = distribution("fairseq-fixed").locate_file(module.replace(".", "/") + ".py").read_text()
    assert all(original in source for original, _ in SOURCE_PATCHES[module])
