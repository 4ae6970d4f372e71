from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import kge
from fixtures.devices import SIMULATED_DEVICE, SimulatedDeviceMode, get_tensors
from fixtures.training import LINK_PREDICTORS, build_trainer
from kge.errors import NonFiniteError
from kge.training.recipes import resolve_config
from kge.training.trainer import get_learning_rate


def resolve_paper_config(entity_count, model):
    graph = kge.Graph(list(map(str, range(entity_count))), ["r"], np.zeros((1000, 3), np.int32))
    return resolve_config(graph, kge.Options(recipe="paper", model=model))


def test_paper_recipe_has_the_published_hyperparameters():
    dense, sparse = resolve_paper_config(50, "hake"), resolve_paper_config(500, "distmult")
    assert dense == replace(dense, batch_size=1024, negatives=256, dim=1000, gamma=9, rate=5e-5)
    assert dense == replace(dense, modulus_weight=3.5, start_scale=0.011, reciprocal=False, patience=0)
    assert sparse == replace(sparse, batch_size=512, negatives=1024, dim=1000, rate=2e-3, l3=5e-6)


def test_learning_rate_schedules():
    config = resolve_paper_config(50, "hake")
    assert get_learning_rate(config, 49_999) == (5e-5, 50_000)
    assert get_learning_rate(config, 50_000) == (5e-6, 1)
    assert get_learning_rate(replace(config, schedule="linear"), 75_000) == (1.25e-5, 75_001)


def test_adam_state_is_reset_when_the_learning_rate_drops():
    trainer = build_trainer(recipe="paper", model="transe", steps=4, rate=0.1, negatives=64)
    trainer.step(0), trainer.step(1)
    previous = trainer.model.entities.values.clone()
    trainer.step(2)
    # Adam's first step changes each weight by the learning rate.
    assert (trainer.model.entities.values - previous).abs().median().item() == pytest.approx(0.01, rel=1e-2)


def test_nan_loss_raises_non_finite_error():
    trainer = build_trainer()
    trainer.model.relations.values.fill_(torch.nan)
    with pytest.raises(NonFiniteError, match="nan at step 4"):
        trainer.step(3)


class OperationRecorder(TorchDispatchMode):
    """Records each operation with its shapes and scalars, and rejects those that wait for the device."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = get_tensors((args, kwargs, result))
        assert not any(tensor.is_cpu and tensor.ndim for tensor in tensors), f"{operation} uses host memory"
        assert torch.Tag.data_dependent_output not in operation.tags, f"{operation} reads a value"
        if operation is torch.ops.aten.index.Tensor:
            assert all(index.dtype != torch.bool for index in get_tensors(args[1])), "a mask is an index"
        else:
            assert torch.Tag.dynamic_output_shape not in operation.tags, f"{operation} has a dynamic shape"
        self.operations.append((operation, tree_map_only(torch.Tensor, torch.Tensor.size, (args, kwargs))))
        return result


@pytest.mark.slow
@pytest.mark.parametrize("model", LINK_PREDICTORS)
@pytest.mark.parametrize("optimizer", ["adagrad", "adam"])
@pytest.mark.parametrize("loss", ["negative-sampling", "softmax"])
def test_accelerator_step_is_static_and_never_synchronizes(model, optimizer, loss):
    """CUDA graph replay is correct only if every step runs the same operations on the same shapes."""
    options = {"n3": 0.1, "relation_weight": 0.1, "negatives": 2, "batch_size": 4, "reciprocal": False}
    with SimulatedDeviceMode():
        trainer = build_trainer(
            device=str(SIMULATED_DEVICE), model=model, optimiser=optimizer, loss=loss, **options
        )
        trainer.step(0)  # allocates the gradient buffer
        recorders = [OperationRecorder() for _ in range(3)]
        for step, recorder in enumerate(recorders, 1):
            inputs = (
                torch.full((len(trainer.optimizers), 2), step / 100),
                trainer.batch_sampler.get_batch(step),
            )
            inputs = tree_map_only(torch.Tensor, lambda tensor: tensor.to(SIMULATED_DEVICE), inputs)
            with recorder:
                trainer.update_weights(*inputs)
    assert trainer.batch_sampler.has_static_shapes
    assert recorders[0].operations == recorders[1].operations == recorders[2].operations != []
