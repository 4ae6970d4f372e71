"""The stages that run once for each system. Each `key` lists the inputs that determine the output."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from threading import Event

import fairseq_kg
from fairseq_kg.annotation.annotator import ANNOTATOR_DIRECTORY, AnnotatorConfig
from fairseq_kg.annotation.methods import METHODS
from fairseq_kg.config import Device
from fairseq_kg.data import data_bin
from fairseq_kg.pipeline import training
from fairseq_kg.pipeline.results import System, get_test_sets, translate_lines
from fairseq_kg.pipeline.shared_stages import SharedStages
from fairseq_kg.preprocessing.pairs import read_sides
from fairseq_kg.preprocessing.preparation import prepare
from kge.utils.storage import list_output_files, write_file_atomically


class SystemStages:
    """Create this after `shared` has produced the tokenizer and the vectors."""

    def __init__(self, shared: SharedStages, system: System):
        self.system, self._method = system, METHODS[system.method]
        self._shared, self._cache = shared, shared.cache
        word_level = shared.inputs.word_level and self._method.supports_word_level
        self.inputs = replace(shared.inputs, word_level=word_level)
        self.data_directory = shared.cache.directory / system.name / "data-bin"
        self.checkpoint_directory = self.data_directory.with_name("checkpoints")

    def prepare_data(self) -> None:
        inputs, system, index_directory = self.inputs, self.system, self._shared.index_directory
        key = (
            self._shared.split_digests,
            inputs.languages,
            self._shared.tokenizer_path,
            inputs.word_level and (inputs.vocab_size, "words"),
            self._method.get_stage_key(inputs, index_directory),
        )
        write = partial(prepare, inputs, system.method, index=index_directory, shuffle=system.shuffled)
        self._cache.run_stage(f"{system.name}/data-bin", key, write)

    def get_equivalent_systems(self) -> tuple[System, ...]:
        """Return the systems, including this one, that are identical to it. Call `prepare_data` first."""
        config = AnnotatorConfig.read_json(self.data_directory / ANNOTATOR_DIRECTORY)
        return tuple(System(method, self.system.shuffled) for method in config.equivalent_methods)

    def get_checkpoint_time(self) -> float:
        """Return the modification time of the last checkpoint, or 0 if there is none."""
        path = self.checkpoint_directory / training.LAST_FILE
        return path.stat().st_mtime if path.exists() else 0

    def train_model(self, plan: training.Plan, stop: Event) -> Path:
        """Return the checkpoint directory."""
        train = partial(
            training.train_model,
            plan,
            self.data_directory,
            title=f"training {self.system.name}",
            cluster=self._shared.cluster,
            stop=stop,
        )
        return self._run_checkpoint_stage(plan, train)

    def copy_checkpoints(self, plan: training.Plan, source: SystemStages) -> None:
        """Copy the checkpoints of the equivalent system `source`, unless this one has finished its own."""

        def copy_files(directory: Path) -> None:
            # LAST_FILE is copied last, so that `get_checkpoint_time` ignores an incomplete copy.
            for name in (training.LOG_FILE, training.BEST_FILE, training.LAST_FILE):
                if (path := source.checkpoint_directory / name).exists():
                    with write_file_atomically(directory / name, backup=True) as temporary_path:
                        shutil.copy2(path, temporary_path)

        self._run_checkpoint_stage(plan, copy_files)

    def _run_checkpoint_stage(self, plan: training.Plan, train: Callable[[Path], None]) -> Path:
        """The key omits the test sets, so new ones cause no retraining."""
        directory = self.data_directory
        split_files = {*directory.glob("train.*"), *directory.glob("valid.*")}
        training_files = [
            *split_files.intersection(list_output_files(directory)),
            *directory.glob(data_bin.ENTITIES_FILE),
            *directory.glob(data_bin.PRETRAINED_DIRECTORY),
        ]
        key = sorted(training_files), asdict(plan)
        return self._cache.run_stage(f"{self.system.name}/checkpoints", key, train, keep_backup=True)

    def export_model(self) -> Path:
        checkpoint = self.checkpoint_directory / training.BEST_FILE
        return self._cache.run_stage(
            f"{self.system.name}/model",
            (checkpoint, self.data_directory / ANNOTATOR_DIRECTORY),
            # The lambda defers the slow import of fairseq, which a finished run does not need.
            lambda directory: fairseq_kg.export(self.data_directory, [checkpoint], directory),
            keep_backup=True,
        )

    def translate_test_sets(self, model_directory: Path) -> dict[str, Path]:
        """Return the translation file of each test set."""
        # None falls back to the CPU if CTranslate2 cannot use the GPU, which must not fail a trained run.
        device: Device | None = "cpu" if self._shared.cluster.device == "cpu" else None
        paths = {}
        for name, corpus in get_test_sets(self.inputs).items():
            sources = read_sides(self.inputs, corpus)[0]
            translate = partial(translate_lines, model_directory, sources, device)
            stem = f"{self.system.name}/translations/{name}"
            key = model_directory, sources, device  # the device determines the default precision
            paths[name] = self._cache.run_stage(f"{stem}.json", key, translate, extra_files=[f"{stem}.txt"])
        return paths
