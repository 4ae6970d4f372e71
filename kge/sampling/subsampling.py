"""Weights A and B of each training example (Feng et al.): Base, Freq or Uniq, by CBS, MBS or MIX."""

from typing import NamedTuple

import numpy as np

from kge.triples.index import TripleIndex, encode_query_keys

CBS_SMOOTHING = 3
CBS_EXPONENT = 0.5


class SubsamplingWeights(NamedTuple):
    """Weights [examples] with mean 1, from the frequency of each example's triple and of its query."""

    triple: np.ndarray
    query: np.ndarray

    def select_loss_weights(self, subsampling: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the positive and negative weights, (A, B) in the paper's table 1."""
        return {
            "base": (self.triple, self.triple),
            "freq": (self.triple, self.query),
            "uniq": (self.query, self.query),
        }[subsampling]


def _compute_weights(log_frequencies: np.ndarray, alpha: float) -> np.ndarray:
    """Return frequency ** -alpha, scaled to mean 1."""
    log_weights = -alpha * log_frequencies.astype(np.float64)
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.mean()


def compute_cbs_weights(examples: TripleIndex) -> SubsamplingWeights:
    """CBS, eq. 2: a triple's frequency is the sum of its two queries'."""
    counts = np.diff(examples.find_query_starts(), append=len(examples)).astype(np.int32)
    query = counts.repeat(counts) + CBS_SMOOTHING
    triple = query.copy()
    # The inverses of the examples are a permutation of the examples.
    triple[encode_query_keys(examples.targets, examples.relations ^ 1).argsort()] += query
    return SubsamplingWeights(
        _compute_weights(np.log(triple), CBS_EXPONENT), _compute_weights(np.log(query), CBS_EXPONENT)
    )


def compute_query_log_frequencies(examples: TripleIndex, scores: np.ndarray) -> np.ndarray:
    """Eq. 4, unnormalized: for each example, log sum exp(score) over its query's training answers."""
    starts = examples.find_query_starts()
    return np.logaddexp.reduceat(scores.astype(np.float64), starts).repeat(
        np.diff(starts, append=len(scores))
    )


def compute_mbs_weights(examples: TripleIndex, scores: np.ndarray, alpha: float) -> SubsamplingWeights:
    """MBS, eqs. 3 to 5: a triple's frequency is exp(its score by a frozen sub-model)."""
    return SubsamplingWeights(
        _compute_weights(scores, alpha),
        _compute_weights(compute_query_log_frequencies(examples, scores), alpha),
    )


def compute_mix_weights(mbs: SubsamplingWeights, cbs: SubsamplingWeights, ratio: float) -> SubsamplingWeights:
    """MIX, eqs. 6 and 7."""
    return SubsamplingWeights(
        *(
            ratio * model_based + (1 - ratio) * count_based
            for model_based, count_based in zip(mbs, cbs, strict=True)
        )
    )
