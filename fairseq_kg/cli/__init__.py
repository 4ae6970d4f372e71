"""The `fairseq-kg` command. Each subcommand is a thin wrapper around a public function."""

from collections.abc import Sequence

from cyclopts import App

from fairseq_kg.cli import graph, inference, scoring, serving, training
from kge.utils.console import create_app, run_command

app = create_app("fairseq-kg", "Train and run translation models that take names from a knowledge graph.")
app.command(training.run_demo, name="demo")
app.command(training.run_pipeline, name="run")
app.command(training.prepare_data, name="prepare")
app.command(training.export_model, name="export")
app.command(training.print_user_dir, name="user-dir")
app.command(inference.translate_text, name="translate")
app.command(serving.serve_translations, name="serve")
app.command(inference.link_entities, name="link")
app.command(scoring.score_translations, name="score")

graph_app = App("graph", help="Train and use a Transformer that predicts a graph's links from entity names.")
graph_app.command(graph.train_model, name="train")
graph_app.command(graph.predict_links, name="predict")
graph_app.command(graph.evaluate_model, name="evaluate")
graph_app.command(graph.prepare_data, name="prepare")
graph_app.command(graph.export_model, name="export")
app.command(graph_app)


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(app, arguments)
