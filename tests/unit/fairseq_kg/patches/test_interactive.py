import sys
from types import ModuleType

from fairseq_kg.patches.interactive import patch_interactive_reader


def test_reader_splits_lines_only_at_lf_and_drops_bom(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fairseq_cli.interactive", module := ModuleType("interactive"))
    patch_interactive_reader()
    (tmp_path / "input.txt").write_bytes(b"\xef\xbb\xbfa\rb\r\nc\nd")
    assert list(module.buffered_read(str(tmp_path / "input.txt"), 2)) == [["a\rb", "c"], ["d"]]
