"""What torchrun has told this process. This module does not import torch."""

import os


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def ranks_on_this_host() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def is_leader() -> bool:
    """Whether this process is the one that writes and prints."""
    return world_size() == 1 or os.environ.get("RANK", "0") == "0"


def launcher() -> list[str]:
    """The torchrun command that started this process, or nothing if none did."""
    size, each = world_size(), ranks_on_this_host()
    if size == 1:
        return []
    hosts = [
        f"--nnodes={os.environ.get('GROUP_WORLD_SIZE', size // each)}",
        f"--node_rank={os.environ.get('GROUP_RANK', 0)}",
        f"--master_addr={os.environ.get('MASTER_ADDR')}",
        f"--master_port={os.environ.get('MASTER_PORT')}",
    ]
    return ["torchrun", *(hosts if size > each else ["--standalone"]), f"--nproc_per_node={each}"]
