def test_link_imports_neither_spacy_nor_torch(command, data):
    arguments = "-X", "importtime", "-m", "fairseq_kg", "link", "--graph", data / "graph.tsv", "-s", "xq"
    result = command("python", *arguments, stdin="I like Munich.")
    imported_modules = {line.rpartition(" ")[2] for line in result.stderr.splitlines()}
    assert "Munich" in result.stdout
    assert "polars" in imported_modules
    assert not imported_modules & {"spacy", "torch"}
