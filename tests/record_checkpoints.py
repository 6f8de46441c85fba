"""Writes the small checkpoints that tests/stereo/pytorch_test.cpp reads. Run it from the project's root."""

import argparse
from collections import OrderedDict

import torch

shared = torch.arange(12.0).reshape(3, 4)
tensors = {
    "turned": shared.T[1:],
    "parameter": torch.nn.Parameter(shared[2]),
    "half": torch.tensor(-1.5, dtype=torch.float16),
    "integers": torch.tensor([-3, 70000]),
    "empty": torch.zeros(0, 2),
    "bn.num_batches_tracked": torch.tensor(5),
}
wrapped = OrderedDict((f"module.{name}", tensor) for name, tensor in tensors.items())
rest = {
    "optimizer": {0: {"mean": torch.ones(3, dtype=torch.float64)}},
    "args": argparse.Namespace(rate=0.1),
    "f": print,
}
torch.save({**rest, "state_dict": wrapped}, "tests/data/zipped.pth")
torch.save({**rest, "model": tensors}, "tests/data/legacy.pth", _use_new_zipfile_serialization=False, pickle_protocol=4)
