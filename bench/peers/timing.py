"""The measurement that the peers of both networks share."""

from __future__ import annotations

import argparse
import json
import resource
import statistics
import time
from collections.abc import Callable

import torch


def print_times(step: Callable[[], None], args: argparse.Namespace) -> None:
    """Runs `step` once to warm up and then `args.runs` times, and prints a line of JSON."""
    device = torch.device(args.device)
    seconds = []
    for _ in range(args.runs + 1):
        start = time.perf_counter()
        step()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        seconds.append(time.perf_counter() - start)
    figures = {
        "seconds": round(statistics.median(seconds[1:]), 5),
        "first_seconds": round(seconds[0], 2),
        "peak_rss_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    if device.type == "cuda":
        figures["peak_gpu_mb"] = torch.cuda.max_memory_allocated(device) >> 20
    print(json.dumps({**vars(args), "torch": torch.__version__, **figures}))
