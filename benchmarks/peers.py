"""The PyTorch side of speed.py, which runs it in an environment that has torch and deepinv.

    python benchmarks/peers.py PROBLEM.npz
    python benchmarks/peers.py sodas

The first prints JSON: seconds a latent step and the final error of each search. The second prints
the seconds a picture of a network of SODAS-Net's shape.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import deepinv
import numpy as np
import torch
from timing import seconds
from torch import nn

DEEPINV_LATENTS = 4
SODAS_STAGES, SODAS_WIDTH = 25, 32


class Generator(nn.Module):
    """The paper's MNIST generator with batch norm folded in, as a careful user would run it."""

    def __init__(self, problem: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.nz = problem["kernel_0"].shape[0]
        self.kernel, self.bias = problem["kernel_0"], problem["bias_0"]
        self.layers = [
            (
                problem[f"kernel_{level}"]
                .permute(3, 2, 0, 1)
                .contiguous(memory_format=torch.channels_last),
                problem[f"bias_{level}"],
                side,
            )
            for level, side in enumerate((4, 7, 14, 28), 1)
        ]

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        x = torch.addmm(self.bias, z.flatten(1), self.kernel)
        x = x.view(len(z), 2, 2, -1).permute(0, 3, 1, 2)
        for kernel, bias, side in self.layers:
            x = nn.functional.conv_transpose2d(x.relu(), kernel, bias, 2, 1 + side % 2)
            x = x[:, :, :side, :side]
        return (x.tanh() + 1) / 2


def latent_searches(problem: dict[str, torch.Tensor]) -> dict[str, dict[str, Any]]:
    generator, matrix = Generator(problem), problem["matrix"]
    steps, rate = int(problem["steps"]), float(problem["rate"])
    physics = deepinv.physics.LinearPhysics(A=lambda x: x.flatten(1) @ matrix.T)
    csgm = deepinv.models.CSGMGenerator(generator, steps, inf_tol=0, inf_lr=rate)

    def batched(starts: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        z = starts.clone().requires_grad_()
        optimizer = torch.optim.Adam([z], rate, fused=True)
        for _ in range(steps):
            optimizer.zero_grad()
            (physics.A(generator(z)) - y).square().mean(1).sum().backward()
            optimizer.step()
        return z

    def one_by_one(starts: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        pairs = zip(starts.split(1), y.split(1), strict=True)
        return torch.cat([csgm.optimize_z(z.clone(), row, physics) for z, row in pairs])

    def timed(search: Callable[..., torch.Tensor], count: int) -> dict[str, Any]:
        found = []
        starts, y = problem["starts"][:count], problem["y"][:count]
        time = seconds(lambda: found.append(search(starts, y)))
        errors = (generator(found[-1]).flatten(1) - problem["images"][:count].flatten(1)).square()
        return {"seconds": time / steps / count, "errors": errors.mean(1).tolist()}

    return {
        "PyTorch, batched": timed(batched, len(problem["starts"])),
        "deepinv `CSGMGenerator`": timed(one_by_one, DEEPINV_LATENTS),
    }


def convolution() -> nn.Module:
    return nn.Conv2d(SODAS_WIDTH, SODAS_WIDTH, 3, padding=1, bias=False)


def sodas_seconds() -> float:
    """Only the four wide convolutions of each stage, so the real network is slower than this."""
    layers = [each for _ in range(4 * SODAS_STAGES) for each in (convolution(), nn.ReLU(True))]
    for each in layers[::2]:  # Or the values would shrink until they are denormal, and slow.
        nn.init.kaiming_normal_(each.weight)
    network = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    maps = torch.rand(1, SODAS_WIDTH, 264, 264).contiguous(memory_format=torch.channels_last)
    return seconds(torch.inference_mode()(lambda: network(maps)), budget=6)


if __name__ == "__main__" and sys.argv[1] == "sodas":
    print(sodas_seconds())
elif __name__ == "__main__":
    arrays = {name: torch.from_numpy(values) for name, values in np.load(sys.argv[1]).items()}
    print(json.dumps({"searches": latent_searches(arrays)}))
