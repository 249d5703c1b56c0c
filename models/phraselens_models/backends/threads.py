"""Threads that each run torch on one core."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch


def single_threaded_streams(count: int) -> ThreadPoolExecutor:
    """A pool whose threads each run torch on one core, leaving the caller's setting as it was."""
    pool = ThreadPoolExecutor(count, thread_name_prefix="inference")
    all_started = threading.Barrier(count)

    def use_one_core(_: int) -> None:
        torch.get_num_threads()  # a thread's first call resets its count, so get that over with
        torch.set_num_threads(1)
        all_started.wait()

    callers_count = torch.get_num_threads()
    list(pool.map(use_one_core, range(count)))
    torch.set_num_threads(callers_count)
    return pool
