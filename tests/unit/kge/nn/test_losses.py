import pytest
import torch
from torch.nn.functional import logsigmoid
from torch.testing import assert_close

from kge.nn import losses
from kge.nn.complex import COMPLEX


def test_extra_logits_act_as_one_more_column():
    logits = torch.randn(4, 6, generator=torch.Generator().manual_seed(0))
    target_indices, weights = torch.tensor([0, 1, 2, 4]), torch.ones(4)
    extra_logits = logits[:, 5] - logits[torch.arange(4), target_indices]
    assert_close(
        losses.compute_softmax_loss(logits[:, :5], target_indices, weights, extra_logits),
        losses.compute_softmax_loss(logits, target_indices, weights),
    )


@pytest.mark.parametrize(
    ("parts", "compute_moduli"),
    [
        (COMPLEX, lambda rows: torch.complex(*rows.chunk(2, 1)).abs()),
        (("real",), torch.abs),
        (("angle", "modulus"), lambda rows: rows[:, 4:].abs()),
        (("angle",), lambda rows: rows * 0),
    ],
)
def test_n3_penalty_sums_cubed_moduli(parts, compute_moduli):
    rows = torch.randn(3, 8, generator=torch.Generator().manual_seed(0), requires_grad=True)
    penalty, expected = losses.compute_n3_penalty(rows, parts), (compute_moduli(rows) ** 3).sum(1)
    assert_close(penalty, expected)
    assert_close(torch.autograd.grad(penalty.sum(), rows), torch.autograd.grad(expected.sum(), rows))


def test_query_losses_exclude_answers_from_the_negatives():
    positive, scores = torch.tensor([3.0]), torch.tensor([[1.0, 5.0, 2.0]])
    is_answer, negatives = torch.tensor([[False, True, False]]), torch.tensor([1.0, 2.0])
    equation_6 = -logsigmoid(positive[0] - 2.5) - logsigmoid(2.5 - negatives).mean()
    assert_close(losses.compute_margin_loss(positive, scores, is_answer, 2.5), equation_6)
    answers = torch.tensor([3.0, 5.0]).exp()
    expected = -(answers / (answers + 2 * negatives.exp().sum())).log().mean()
    assert_close(losses.compute_filtered_softmax_loss(positive, scores, is_answer, 6), expected)
