"""Every number that the denoiser judges by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DenoisingThresholds:
    strength_neighbors: int = 20


DENOISING = DenoisingThresholds()
