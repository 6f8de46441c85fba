"""Records what the PyTorch definition computes, for tests/stereo/reference_test.cpp.

Weights and inputs come from a formula that the test repeats, so the recording stays small.
Run it from the project's root: PYTHONPATH=bench/peers python tests/record_reference.py
"""

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

import agdnet
import shipped

RANGE = 32
BASE = {"sca": False, "mca": False, "volume": "correlation"}
VARIANTS = {
    "paper": {},
    "base": BASE,
    "base_gd": {**BASE, "volume": "distance"},
    "base_sca": {**BASE, "sca": True},
    "base_sca_mca": {"volume": "correlation"},
    "gwcnet_g": {**BASE, "concat": False, "align_corners": True},
    "small": None,
}


def pattern(name, shape):
    """Numbers from -1 to 1 that depend only on the name and the position."""
    seed = sum((i + 1) * ord(c) for i, c in enumerate(name))
    i = torch.arange(torch.Size(shape).numel())
    return ((i * i * 7919 + i * (104729 + seed) + seed * seed) % 1000003).double().reshape(shape) / 500001 - 1


def weight(name, shape):
    values = pattern(name, shape)
    if len(shape) > 1:
        damping = 0.1 if shape[0] == 1 else 1  # Large scores would magnify rounding in the softmax.
        return values * damping * (4 / values[0].numel()) ** 0.5
    return 0.2 * values if name.endswith(("bias", "running_mean")) else 0.8 + 0.3 * values


def fingerprints(tensors):
    return torch.stack([(t * pattern("probe", t.shape)).sum() for _, t in sorted(tensors.items())])


def record(options):
    model = (shipped.Small(RANGE) if options is None else agdnet.AGDNet(RANGE, **options)).double()
    state = {name: weight(name, t.shape) for name, t in model.state_dict().items() if t.dim() > 0}
    model.load_state_dict(state, strict=False)
    left, right = (2 * pattern(name, (2, 16, 48, 3)).permute(0, 3, 1, 2) for name in ("left", "right"))
    truth = 15 + 20 * pattern("truth", (2, 16, 48))

    odd = (
        F.pad(view[:1, :, :13, :43], (0, 5, 3, 0), "constant" if options is not None else "replicate")
        for view in (left, right)
    )
    disparity = model.eval()(*odd)[0][:, 3:, :43]
    loss = agdnet.loss(model.train()(left, right), truth, RANGE)
    loss.backward()
    return {
        "disparity": disparity,
        "loss": loss,
        "gradients": fingerprints({name: p.grad for name, p in model.named_parameters()}),
        "statistics": fingerprints({name: b for name, b in model.named_buffers() if b.dim() > 0}),
    }


if __name__ == "__main__":
    recording = {
        f"{variant}.{name}": tensor.detach().contiguous()
        for variant, options in VARIANTS.items()
        for name, tensor in record(options).items()
    }
    save_file(recording, "tests/data/reference.safetensors")
