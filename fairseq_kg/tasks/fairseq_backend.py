"""The `DecodingBackend` that runs fairseq's generator and scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.sequence_scorer import SequenceScorer

from fairseq_kg.data.datasets import Sample, pad_sequences
from fairseq_kg.decoding.postprocessing import Hypothesis, RestoredHypothesis
from fairseq_kg.tokenization.tokens import EOS


@dataclass
class FairseqBackend:
    generator: Any
    models: Any
    dictionary: Any
    device: torch.device

    def generate_hypotheses(self, sources: Sequence[list[int]]) -> list[list[Hypothesis]]:
        return convert_fairseq_beams(
            self.generator.generate(self.models, {"net_input": self._build_net_input(sources)})
        )

    def score_hypotheses(self, sources: Sequence[list[int]], outputs: Sequence[list[int]]) -> list[float]:
        prev_output_tokens = pad_sequences([EOS, *output] for output in outputs).to(self.device)
        sample = {
            "net_input": self._build_net_input(sources) | {"prev_output_tokens": prev_output_tokens},
            "target": pad_sequences([*output, EOS] for output in outputs).to(self.device),
        }
        beams = SequenceScorer(self.dictionary).generate(self.models, sample)
        return [float(beam[0]["positional_scores"].sum()) for beam in beams]

    def _build_net_input(self, sources: Sequence[list[int]]) -> Sample:
        lengths = torch.tensor(list(map(len, sources)), device=self.device)
        return {"src_tokens": pad_sequences(sources).to(self.device), "src_lengths": lengths}


def convert_fairseq_beams(beams: Sequence[Sequence[Sample]]) -> list[list[Hypothesis]]:
    return [[Hypothesis(entry["tokens"].tolist()[:-1], entry) for entry in beam] for beam in beams]


def build_fairseq_hypothesis(restored: RestoredHypothesis) -> Sample:
    hypothesis = restored.hypothesis.details
    # A name's first token inherits its tag's score. The others have origin -1, which selects the padding 0.
    scores = torch.nn.functional.pad(hypothesis["positional_scores"], (0, 1))[restored.origins]
    return hypothesis | {"tokens": hypothesis["tokens"].new(restored.token_ids), "positional_scores": scores}
