"""The photograph prior as a `Reconstructor`."""

import itertools

import tensorflow as tf

from csgan_tf.networks.photo import PhotoNetwork
from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.photo.evidence import Evidence
from csgan_tf.recovery.photo.rounds import estimates
from csgan_tf.recovery.reconstructor import Reconstructor, Result, as_noise_std


class PhotoRecovery(Reconstructor):
    """Stops after `rounds`, by default all. Noise that is not told is judged, from the floor up."""

    assumes_floor = False

    def __init__(
        self, network: PhotoNetwork, floor_level: float = 0.0, rounds: int | None = None
    ) -> None:
        self._network, self.floor_level = network, floor_level
        self._rounds = rounds or len(network.rounds)

    def estimate(self, observation: Observation) -> Result:
        evidence = Evidence(observation)
        last = next(itertools.islice(estimates(self._network, evidence), self._rounds, None))
        levels = evidence.levels(evidence.noise(last.judged_noise))
        return Result(
            images=evidence.to_pictures(last.planes),
            std=tf.sqrt(evidence.to_pictures(tf.exp(last.log_variance), power=2)),
            noise_std=as_noise_std(observation.operator, levels),
        )
