"""The training step: batch, loss, gradient synchronization and optimizer update."""

import math
from typing import Any

import torch
from torch import Tensor

from kge.errors import NonFiniteError
from kge.models import Model, get_model_class
from kge.models.base import MAX_QUERY_CHUNK_SIZE
from kge.models.training_config import TrainingConfig
from kge.nn.optimizers import OPTIMIZERS
from kge.nn.sharded_embedding import count_allocated_rows
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.parallel.sharded_tensor import ShardedTensor, broadcast_replicas
from kge.sampling.base import Sampler
from kge.training.gradient_sync import synchronize_gradients
from kge.utils.memory import keep_freed_memory


def count_entity_rows(config: TrainingConfig, entity_count: int, entity_group: ProcessGroup) -> int:
    """Return the entity rows that each process allocates, if the table is sharded in `entity_group`."""
    # A step fetches the anchors and targets of its examples, and validation the anchors of its queries.
    cache_size = max(2 * math.ceil(config.batch_size / entity_group.size), MAX_QUERY_CHUNK_SIZE)
    return count_allocated_rows(entity_count, cache_size, entity_group)


def create_model(
    config: TrainingConfig,
    entity_count: int,
    relation_count: int,
    device: str = "cpu",
    entity_group: ProcessGroup = SINGLE_PROCESS_GROUP,
) -> Model:
    """Initialize a model from `config.seed`. The weights are the same on every `device`.

    Each rank of `entity_group` allocates and initializes only its shard of the entity table.
    """
    model_class = get_model_class(config.model_config)
    generator = torch.Generator().manual_seed(config.seed * entity_group.size + entity_group.rank)
    row_count = count_entity_rows(config, entity_count, entity_group)
    weights = model_class.initialize_weights(
        config.model_config, row_count, relation_count, config.start_scale, generator
    )
    if "balance" in weights:
        weights["balance"] *= torch.tensor([config.phase_weight, config.modulus_weight])
    model = model_class(config.model_config, {name: values.to(device) for name, values in weights.items()})
    model.shard_entities(entity_count, entity_group)
    broadcast_replicas(model.get_sharded_weights(), entity_group)
    return model


def get_learning_rate(config: TrainingConfig, step: int) -> tuple[float, int]:
    """Return the learning rate of `step` (from 0), and its number (from 1) since the last optimizer reset."""
    learning_rate, decay_step = config.rate, config.steps // 2
    if config.warm_up:
        learning_rate *= min(1, (step + 1) / (config.warm_up * config.steps))
    if config.schedule == "tenth" and step >= decay_step:
        return learning_rate / 10, step - decay_step + 1
    if config.schedule == "linear":
        learning_rate *= 1 - step / config.steps
    return learning_rate, step + 1


class Trainer:
    """Trains `model` in place. Each process of `group` computes one shard of each batch."""

    def __init__(
        self,
        model: Model,
        batch_sampler: Sampler[Any],
        config: TrainingConfig,
        group: ProcessGroup = SINGLE_PROCESS_GROUP,
    ):
        keep_freed_memory()
        self.model, self.config, self.group = model, config, group
        self.batch_sampler = batch_sampler.to(model.device)
        self.optimizers = {
            name: OPTIMIZERS[config.optimiser](values, config.l3)
            for name, values in model.get_weights().items()
        }

    def step(self, step: int) -> float:
        """Take the step with index `step` and return its loss.

        Raises:
            NonFiniteError: The loss is NaN or infinite. The weights are then unusable.
        """
        learning_rate, step_count = get_learning_rate(self.config, step)
        scalars = []
        for name, optimizer in self.optimizers.items():
            if step_count == 1 and step > 0:
                optimizer.state.zero_()
            factor = 1 if name in ("entities", "relations") else self.config.shared_rate
            scalars.append(optimizer.compute_scalars(learning_rate * factor, step_count))
        self.batch_sampler.fetch_entities(self.model, step)
        batch = self.batch_sampler.get_batch(step, self.group.shard)
        loss = self.update_weights(torch.tensor(scalars, dtype=torch.float32), batch).item()
        if not math.isfinite(loss):
            raise NonFiniteError(f"the loss became {loss} at step {step + 1}; train with a lower `rate`")
        return loss

    def update_weights(self, scalars: Tensor, batch: Any) -> Tensor:
        """Do the device's part of a step, given each optimizer's `scalars` [tables, 2]. Return the loss."""
        loss, example_count = self.batch_sampler.compute_loss(self.model, batch)
        if self.group.size > 1:  # the sum over all ranks must be the mean of the whole batch
            loss = loss * (example_count / self.batch_sampler.count_examples(example_count, self.group))
        if loss.requires_grad:  # false if the batch involves only frozen weights
            loss.backward()
        tables, loss = self.model.tables, loss.detach()
        gradients = {name: table.take_gradients() for name, table in tables.items()}
        if self.group.size > 1:
            gradients, loss = synchronize_gradients(self.group, tables, gradients, loss)
        for name, table_scalars in zip(self.optimizers, scalars.to(self.model.device), strict=True):
            if gradients[name]:
                self.optimizers[name].apply_gradients(gradients[name], table_scalars)
        self.model.apply_constraints()
        return loss

    def get_state(self) -> dict[str, ShardedTensor]:
        """Return the weights and optimizer moments themselves, not copies. Copy into them to resume."""
        moments = {
            f"{name}.moments": self.model.tables[name].to_sharded_tensor(optimizer.state)
            for name, optimizer in self.optimizers.items()
        }
        return self.model.get_sharded_weights() | moments
