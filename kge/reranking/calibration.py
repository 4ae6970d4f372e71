"""The increasing map from the ranker's logit to a probability, fitted on held-out queries' best new links."""

from dataclasses import dataclass

import numpy as np

CALIBRATED_LINK_COUNT = 10  # per query
_SEGMENT_ANSWER_COUNT, _MAX_SEGMENT_COUNT = 500, 8
_SLOPE_RANGE = 0.1, 2.5  # positive, so that probabilities rank as the logits do
_SLOPE_PRIOR_WEIGHT, _INTERCEPT_PRIOR_WEIGHT = 10.0, 0.1  # toward the identity, which matters for few links


@dataclass(frozen=True)
class Calibration:
    """A piecewise linear function from logits to log-odds."""

    logits: np.ndarray  # [knots], increasing
    log_odds: np.ndarray

    def compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        below, above = np.minimum(logits - self.logits[0], 0), np.maximum(logits - self.logits[-1], 0)
        log_odds = np.interp(logits, self.logits, self.log_odds) + below + above
        return np.exp(-np.logaddexp(0, -log_odds))


def fit_calibration(logits: np.ndarray, is_answer: np.ndarray, answer_counts: np.ndarray) -> Calibration:
    """Fit on the best links of each query.

    A second held-out split of equal size is assumed, whose facts are unknown here and so pass for negatives.
    A link is as likely to be one of those as to be an answer of a query that another answer has selected, so
    each answer of a query that has several cancels one negative of the same logit.

    Args:
        logits: [queries, candidates], out of fold; -inf for padding.
        is_answer: [queries, candidates].
        answer_counts: [queries], the number of held-out answers.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    columns = np.argsort(-logits, 1)[:, :CALIBRATED_LINK_COUNT]
    logits, is_answer = (np.take_along_axis(array, columns, 1) for array in (logits, is_answer))
    is_link = logits > -np.inf
    negative_weights = (1.0 - is_answer - (is_answer & (answer_counts[:, None] > 1)))[is_link]
    logits, is_answer = logits[is_link].astype(np.float64), is_answer[is_link]
    segment_count = int(np.clip(is_answer.sum() // _SEGMENT_ANSWER_COUNT, 1, _MAX_SEGMENT_COUNT))
    inner_knots = np.sort(logits[is_answer])[np.arange(1, segment_count) * is_answer.sum() // segment_count]
    knots = np.unique([logits.min() - 1, *inner_knots, logits.max() + 1])
    center = float(np.median(logits))

    def compute_basis(values: np.ndarray) -> np.ndarray:
        """The parameters are the log-odds at `center`, and the slope of each segment."""
        segments = values[:, None].clip(knots[:-1], knots[1:]) - np.clip(center, knots[:-1], knots[1:])
        return np.column_stack([np.ones(len(values)), segments])

    basis, identity = compute_basis(logits), np.array([center] + [1.0] * (len(knots) - 1))
    prior_weights = np.array([_INTERCEPT_PRIOR_WEIGHT] + [_SLOPE_PRIOR_WEIGHT] * (len(knots) - 1))

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, deviations = basis @ parameters, parameters - identity
        loss = is_answer @ np.logaddexp(0, -log_odds) + negative_weights @ np.logaddexp(0, log_odds)
        gradient = (negative_weights * expit(log_odds) - is_answer * expit(-log_odds)) @ basis
        return loss + prior_weights @ deviations**2 / 2, gradient + prior_weights * deviations

    bounds = [(-10, 10)] + [_SLOPE_RANGE] * (len(knots) - 1)
    return Calibration(
        knots, compute_basis(knots) @ minimize(compute_loss, identity, jac=True, bounds=bounds).x
    )
