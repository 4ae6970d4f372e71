import pytest
import torch
from torch.testing import assert_close

from fixtures.training import LINK_PREDICTORS, build_trainer, to_dense
from kge.sampling.batches import DeviceBatchSampler
from kge.sampling.objective import compute_batch_loss


def compute_first_loss(**options):
    trainer = build_trainer(**options)
    return compute_batch_loss(trainer.model, trainer.batch_sampler.get_batch(0), trainer.config).item()


@pytest.mark.parametrize("model", LINK_PREDICTORS)
@pytest.mark.parametrize("loss", ["negative-sampling", "softmax"])
@pytest.mark.parametrize("subsampling", ["base", "freq", "uniq"])
def test_mix_loss_interpolates_mbs_and_cbs_losses(model, loss, subsampling):
    """Eq. 11."""
    options = {"model": model, "loss": loss, "subsampling": subsampling}
    mbs, cbs = compute_first_loss(counts="mbs", alpha=1.0, **options), compute_first_loss(**options)
    mix = compute_first_loss(counts="mix", alpha=1.0, mix_ratio=0.3, **options)
    assert mbs != pytest.approx(cbs, rel=1e-4)
    assert mix == pytest.approx(0.3 * mbs + 0.7 * cbs, rel=1e-5)


def test_freq_equals_base_under_softmax():
    assert compute_first_loss(subsampling="freq") == compute_first_loss(subsampling="base")


def test_full_softmax_with_n3_and_relation_prediction_matches_formula():
    trainer = build_trainer(negatives=1000, n3=0.1, relation_weight=0.5)
    model, batch = trainer.model, trainer.batch_sampler.get_batch(0)
    entities, relations = (
        torch.complex(*table.values.chunk(2, 1)) for table in (model.entities, model.relations)
    )
    h, r, t = entities[batch.anchors], relations[batch.relations], entities[batch.targets]
    positive = (h * r * t.conj()).sum(1).real
    expected = ((h * r) @ entities.conj().T).real.logsumexp(1) - positive
    expected += 0.1 * (h.abs() ** 3 + r.abs() ** 3 + t.abs() ** 3).sum(1)
    expected += 0.5 * (((h * t.conj()) @ relations[batch.relations.unique()].T).real.logsumexp(1) - positive)
    assert_close(compute_batch_loss(model, batch, trainer.config), expected.mean())


@pytest.mark.parametrize("model", ["complex", "rotate"])
@pytest.mark.parametrize(("batch_size", "negatives"), [(4, 5), (16, 5), (16, 1000)])
@pytest.mark.parametrize("shard", [slice(None), slice(1, None, 3)])
def test_padding_changes_neither_softmax_loss_nor_gradients(model, batch_size, negatives, shard):
    trainer = build_trainer(
        model=model, loss="softmax", batch_size=batch_size, negatives=negatives, n3=0.1, relation_weight=0.5
    )

    def compute_loss_and_gradients(sampler, step):
        loss, _ = sampler.compute_loss(trainer.model, sampler.get_batch(step, shard))
        loss.backward()
        return loss, [
            to_dense(table.take_gradients(), table.values) for table in trainer.model.tables.values()
        ]

    padded_sampler = DeviceBatchSampler(trainer.batch_sampler, torch.device("cpu"))
    for step in range(5):
        assert_close(
            compute_loss_and_gradients(padded_sampler, step),
            compute_loss_and_gradients(trainer.batch_sampler, step),
        )
