import subprocess
import sys


def test_read_graph_does_not_import_heavy_dependencies():
    code = "import sys, kge; kge.read_graph([(1, 2, 3)]); "
    code += "print({'torch', 'pyoxigraph', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
