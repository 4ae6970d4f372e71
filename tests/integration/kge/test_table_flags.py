import json
import subprocess
import sys


def run_command(package, *arguments, stdin=""):
    command = [sys.executable, "-m", package, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def test_errors_name_flags_that_load_graph(tmp_path):
    path = tmp_path / "graph.csv"
    rows = "".join(f"Ort {index},Ort {index // 2},südlich\n" for index in range(1, 30))
    path.write_bytes(f"von,nach,Art\n{rows}".encode("cp1252"))
    assert "--encoding cp1252" in run_command("kge", "stats", path).stderr
    error = run_command("kge", "stats", path, "--encoding", "cp1252").stderr
    assert all(flag in error for flag in ("--columns 1 3 2", "--header", "--no-header"))
    flags = "--encoding", "cp1252", "--columns", 1, 3, 2, "--header", "--json"
    result = run_command("kge", "stats", path, *flags)
    counts = json.loads(result.stdout)
    assert (counts["entities"], counts["relations"]) == (30, 1)
    assert "header on line 1; head=von, relation=Art, tail=nach" in result.stderr


def test_columns_apply_to_names_table_without_graph(tmp_path):
    path = tmp_path / "names.tsv"
    path.write_bytes("München\tm\tMunich\n".encode("cp1252"))
    flags = "--encoding", "cp1252", "--columns", 2, 3, 1, "--json"
    result = run_command("fairseq_kg", "link", "--names", path, *flags, stdin="I live in Munich.\n")
    assert [link["target"] for link in json.loads(result.stdout)["links"]] == ["München"]
