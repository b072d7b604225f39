"""The PyTorch side of rival.py: deepinv's unfolded proximal gradient, with a DnCNN in each step.

    python benchmarks/trained_peer.py PROBLEM.npz SETTINGS_AS_JSON

It gets what helps the default too: whitened rows, the linear estimate to start from, a loss on
the logarithm of the error, and a learning rate that falls to zero. Prints its scores as JSON.
"""

import json
import sys
import time
from typing import Any

import deepinv
import numpy as np
import torch
from timing import core_seconds

WARM_STEPS, SCORED_BATCH = 30, 100


class Unfolded(torch.nn.Module):
    def __init__(
        self, matrix: torch.Tensor, images: torch.Tensor, settings: dict[str, Any]
    ) -> None:
        super().__init__()
        self.shape, count = (-1, *images.shape[1:]), settings["iterations"]
        left, values, self.rows = torch.linalg.svd(matrix, full_matrices=False)
        self.whitener = left / values
        self.mean = images.flatten(1).mean(0)
        seen = self.rows @ torch.cov(images.flatten(1).T)
        self.gain = torch.linalg.solve(seen @ self.rows.T, seen)
        self.physics = deepinv.physics.LinearPhysics(
            A=lambda x, **_: x.flatten(1) @ self.rows.T,
            A_adjoint=lambda w, **_: (w @ self.rows).reshape(self.shape),
        )
        denoisers = [
            deepinv.models.DnCNN(1, 1, settings["depth"], nf=settings["width"], pretrained=None)
            for _ in range(count)
        ]
        self.solver = deepinv.optim.PGD(
            prior=[deepinv.optim.PnP(each) for each in denoisers],
            data_fidelity=deepinv.optim.L2(),
            stepsize=[1.0] * count,
            sigma_denoiser=0.01,
            max_iter=count,
            unfold=True,
            trainable_params=["stepsize"],
        ).to(memory_format=torch.channels_last)

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        white = y @ self.whitener
        start = self.mean + (white - self.rows @ self.mean) @ self.gain
        return self.solver(white, self.physics, init=start.reshape(self.shape))


def train_and_score(problem: dict[str, torch.Tensor], settings: dict[str, Any]) -> dict[str, float]:
    torch.manual_seed(0)
    matrix, images = problem["matrix"], problem["train"].permute(0, 3, 1, 2)
    model = Unfolded(matrix, images, settings)
    optimizer, begun, steps = torch.optim.Adam(model.parameters()), time.process_time(), 0

    def share_done() -> float:
        if "steps" in settings:
            return steps / settings["steps"]
        return (time.process_time() - begun) / settings["seconds"]

    while (left := 1 - share_done()) > 0:
        steps += 1
        optimizer.param_groups[0]["lr"] = settings["rate"] * min(steps / WARM_STEPS, 1, 2 * left)
        batch = images[torch.randint(len(images), [settings["batch"]])]
        y = batch.flatten(1) @ matrix.T
        y += float(problem["noise_std"]) * torch.randn_like(y)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(y), batch).log().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    @torch.no_grad()
    def error(split: str) -> float:
        found = torch.cat([model(y) for y in problem[f"{split}_y"].split(SCORED_BATCH)])
        return float((found.clamp(0, 1) - problem[split].permute(0, 3, 1, 2)).square().mean())

    scores = {name: error(name) for name in ("validation", "test")}
    speed = len(problem["test"]) / core_seconds(lambda: error("test"))
    return scores | {"steps": steps, "images_a_core_second": speed}


if __name__ == "__main__":
    arrays = {name: torch.from_numpy(values) for name, values in np.load(sys.argv[1]).items()}
    print(json.dumps(train_and_score(arrays, json.loads(sys.argv[2]))))
