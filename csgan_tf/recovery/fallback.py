"""What a run hands out when its own pictures lose to a simpler method's."""

from csgan_tf.recovery.observation import Observation
from csgan_tf.recovery.reconstructor import Reconstructor, Result


class Fallback(Reconstructor):
    """The rival's pictures, beside the run's own z and G(z), which `valid` and callers rely on."""

    def __init__(self, rival: Reconstructor, latent: Reconstructor) -> None:
        self.rival, self._latent = rival, latent
        self.floor_level, self.judges_noise = rival.floor_level, rival.judges_noise
        self.assumes_floor, self.searches = rival.assumes_floor, latent.searches

    def estimate(self, observation: Observation) -> Result:
        own = self._latent.estimate(observation)
        better = self.rival.estimate(observation)
        return better._replace(generated=own.generated, latents=own.latents)
