"""Estimating peak memory, so that a configuration that cannot fit is rejected before training."""

import torch

from kge.errors import InputError
from kge.models import get_model_class
from kge.models.training_config import TrainingConfig
from kge.nn.optimizers import OPTIMIZERS
from kge.parallel.environment import get_local_world_size
from kge.parallel.process_group import SINGLE_PROCESS_GROUP, ProcessGroup
from kge.training.task import TrainingTask
from kge.training.trainer import count_entity_rows
from kge.triples.graph import Graph
from kge.utils.memory import get_available_memory

# Fitted to measured peaks.
_FIXED_BYTES, _BYTES_PER_NAME, _BYTES_PER_TRIPLE, _BYTES_PER_PAIR = 500_000_000, 100, 100, 24
_ROWS_PER_EXAMPLE = 20  # temporaries of a step, and their gradients
_MATRICES_PER_QUERY = 6  # about two projections, each with a copy of its weights and two of their gradient
_SHARED_GRADIENT_COUNT = 10  # a table that a step uses in full gets a gradient from each use


def _estimate_tensor_bytes(
    task_class: type[TrainingTask], graph: Graph, config: TrainingConfig, group: ProcessGroup
) -> int:
    entity_count, model_config = len(graph.entities), config.model_config
    entity_group = task_class.select_entity_group(graph, config, group)
    entity_row_count = count_entity_rows(config, entity_count, entity_group)
    shapes = get_model_class(model_config).get_table_shapes(
        model_config, entity_row_count, len(graph.relations)
    )
    sizes = {name: rows * columns for name, (rows, columns) in shapes.items()}
    shared_size = sum(sizes.values()) - sizes["entities"] - sizes["relations"]
    copy_count = 1 + OPTIMIZERS[config.optimiser].moment_count
    batch_size = int(min(config.batch_size, task_class.get_max_batch_size(graph))) // entity_group.size
    pair_count = batch_size * config.count_pairs_per_step(entity_count) // config.batch_size
    rows_per_example = _ROWS_PER_EXAMPLE * max(1, config.coefficients)
    row_count = min(pair_count, entity_row_count) + rows_per_example * batch_size
    step_size = shapes["entities"][1] * row_count
    if config.block_size:
        step_size += shapes["relations"][1] * _MATRICES_PER_QUERY * batch_size
    float_count = copy_count * sum(sizes.values()) + _SHARED_GRADIENT_COUNT * shared_size + step_size
    return 4 * float_count + _BYTES_PER_PAIR * pair_count


def check_memory(
    task_class: type[TrainingTask],
    graph: Graph,
    config: TrainingConfig,
    device: str,
    group: ProcessGroup = SINGLE_PROCESS_GROUP,
    loads_whole_table: bool = False,
) -> None:
    """Raise `InputError` if the estimated peak exceeds the memory of `device`.

    `loads_whole_table` means that each process of `group` holds all entity vectors before or after training.
    """
    required = _estimate_tensor_bytes(task_class, graph, config, group)
    if loads_whole_table:
        width = config.dim * len(get_model_class(config.model_config).entity_parts)
        required = max(required, 4 * width * len(graph.entities))
    advice = "lower `dim`, `batch_size` or `negatives`"
    if torch.device(device).type == "cuda":
        device_name, available = "the GPU", float(torch.cuda.mem_get_info(device)[1])
        advice += ', or use `device="cpu"`'
    else:
        device_name, available = "this machine", get_available_memory()
        required += (
            _FIXED_BYTES + _BYTES_PER_TRIPLE * len(graph.train) + _BYTES_PER_NAME * len(graph.entities)
        )
        required *= get_local_world_size()
    if required > available:
        raise InputError(
            f"training needs {required / 1e9:.1f} GB and {device_name} has {available / 1e9:.1f}; {advice}"
        )
