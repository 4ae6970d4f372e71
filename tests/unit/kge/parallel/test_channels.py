import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import torch.distributed as dist

from kge.errors import WorkerError
from kge.parallel import environment
from kge.parallel.channels import create_channels

CONNECT_TIMEOUT = timedelta(seconds=2)


def connect_ranks(world_size):
    store = dist.HashStore()
    with (
        environment.override_variables(environment.get_loopback_variables()),
        ThreadPoolExecutor(world_size) as pool,
    ):
        return list(
            pool.map(
                lambda rank: create_channels(store, rank, world_size, CONNECT_TIMEOUT), range(world_size)
            )
        )


@pytest.mark.slow
def test_receive_waits_longer_than_connect_timeout():
    [sender], [receiver] = connect_ranks(2)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(receiver.receive_message)
        time.sleep(CONNECT_TIMEOUT.total_seconds() + 0.5)
        sender.send_message({"name": "München"})
        assert future.result() == {"name": "München"}


def test_closed_peer_is_named_and_other_channels_still_work():
    (closed_channel, sender), first_worker_channels, [receiver] = connect_ranks(3)
    first_worker_channels.clear()
    with pytest.raises(WorkerError, match=f"process 1 on {socket.gethostname()}"):
        closed_channel.receive_message()
    closed_channel.send_message("ignored")
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(receiver.receive_message)
        sender.send_message([1, None])
        assert future.result() == [1, None]
