"""What the papers' methods share: a generator that can be sampled, and searched."""

import tensorflow as tf

from csgan_tf.models.trainer import Trainer
from csgan_tf.recovery.generative import Generate, LatentSearch, Polish
from csgan_tf.recovery.latent_search import Adam, Objective, descend


class SearchedPrior(Trainer):
    can_generate = True

    def frozen_generator(self) -> Generate:
        """G in inference mode, in the form that is quickest inside a loop."""
        raise NotImplementedError

    def polishes(self) -> dict[str, Polish]:
        """What follows the search in each recovery but `latent`."""
        raise NotImplementedError

    def make_reconstructor(self, recovery: str) -> LatentSearch:
        polish = self.polishes().get(recovery)
        config = self.config
        return LatentSearch(config, self.frozen_generator, self.floor_level, polish, config.whiten)

    def generate(self, z: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(self.frozen_generator()(z), 0.0, 1.0)

    def inner_loop(self, y: tf.Tensor, z: tf.Tensor, penalty: Objective | None = None) -> tf.Tensor:
        """Lines 6 to 8 of Algorithm 1: moves z towards explaining y."""
        search = self.make_reconstructor("latent")

        def move(y: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
            objective_for, targets = search.problem(search.observe(self.operator, y))
            fit = objective_for(*targets)
            objective = fit if penalty is None else lambda z: fit(z) + penalty(z)
            return descend(objective, z, Adam(self.config.inner_rate), self.config.inner_steps).last

        return tf.stop_gradient(self.with_xla(move)(y, z))
