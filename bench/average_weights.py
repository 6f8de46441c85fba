"""Writes the mean of weights files that descend from one run: average_weights.py OUT FILE..."""

import argparse

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out")
parser.add_argument("files", nargs="+")
args = parser.parse_args()

models = [load_file(path) for path in args.files]
mean = {
    name: np.mean([model[name] for model in models], axis=0, dtype=np.float32).astype(tensor.dtype)
    for name, tensor in models[0].items()
}
save_file(mean, args.out, safe_open(args.files[0], "numpy").metadata())
