"""A prior opened for use under one operator. Trained runs and baselines are both this."""

import abc
import copy
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from csgan_tf.archives import Arrays
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.config import Inputs, OperatorSettings
from csgan_tf.errors import InputError
from csgan_tf.instrument.calibration import Calibration
from csgan_tf.instrument.instrument import Instrument, Measurements
from csgan_tf.instrument.mistakes import fits_better_transposed
from csgan_tf.instrument.mosaic import Mosaic
from csgan_tf.instrument.noise import JUDGED_ROWS
from csgan_tf.instrument.operators import open_operator
from csgan_tf.instrument.scale import Recover
from csgan_tf.instrument.verdict import Verdict
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.sensing.noise import simulate_pictures
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.selection import first_rows
from csgan_tf.serving.export import Signatures, export_graph
from csgan_tf.serving.graph import Graph


class Stream(NamedTuple):
    length: int  # in images or pictures
    results: Iterator[Arrays]


class Run(abc.ABC):
    """
    Attributes:
        config: the settings, which say what images the run has, if any, and whether it senses
            them in blocks.
        operator: the operator that measurements are taken to come from.
        method: the name of the method or baseline.
        class_names: in the order of `classify`'s columns; empty without labels.
        classifiers: the values that `classify` takes for `classifier`.
    """

    method: str
    class_names: tuple[str, ...] = ()
    classifiers: tuple[str, ...] = ()

    def __init__(self, config: Inputs, operator: Operator) -> None:
        self.config: Any = config
        self.operator = operator
        self._graphs: dict[tuple[str | None, bool], Graph] = {}

    @property
    @abc.abstractmethod
    def noise_std(self) -> float:
        """The noise floor, in the units of this operator's y."""

    @property
    @abc.abstractmethod
    def recoveries(self) -> tuple[str, ...]:
        """The values that `recovery` takes, the default first."""

    @property
    def own_recovery(self) -> str:
        """The best of them that is no rival's. Classifiers were trained on its results."""
        return self.recoveries[0]

    @abc.abstractmethod
    def reconstructor(self, recovery: str | None = None) -> Reconstructor: ...

    def verdict(self) -> Verdict:
        return Verdict()

    def seen_digests(self) -> np.ndarray:
        """A hash of each image that the run was trained on."""
        return np.zeros(0, np.uint64)

    def reveals_pictures(self) -> bool:
        """Whether training pictures can be drawn again from the weights."""
        return False

    def graph(self, recovery: str | None = None, repeatable: bool = True) -> Graph:
        key = recovery or self.recoveries[0], True
        if key not in self._graphs:
            self._graphs[key] = Graph(self.reconstructor(recovery), self.operator, self.verdict())
        reconstructor = self._graphs[key].reconstructor
        key = key[0], repeatable or not reconstructor.searches
        if key not in self._graphs:
            self._graphs[key] = Graph(reconstructor, self.operator, self.verdict(), repeatable)
        return self._graphs[key]

    def with_operator(self, operator: Any, **settings: Any) -> Self:
        """The same prior under another operator, given in any way that `train` takes one."""
        shape = self.operator.image_shape
        other = copy.copy(self)
        other.operator = open_operator(
            OperatorSettings(operator=operator, image_shape=shape, **settings)
        )
        other._graphs = {}
        return other

    def with_first_rows(self, count: int) -> Self:
        """The same prior for only the first `count` measurements."""
        return self.with_operator(first_rows(self.operator, count))

    def measure(
        self, images: np.ndarray, noise_std: float | None = None, seed: int = 0
    ) -> np.ndarray:
        """Simulates y [N, m] for images [N, H, W, C] in [0, 1], by default at the noise floor.

        With blocks, pictures of another size give [N, rows, columns, m].
        """
        images, shape = np.asarray(images), self.operator.image_shape
        fits = images.shape[3:] == shape[2:] if self.config.blocks else images.shape[1:] == shape
        if not fits or not np.all((images >= 0) & (images <= 1)):
            raise InputError(f"Images must be an array of N x {shape} with values in [0, 1].")
        level = self.noise_std if noise_std is None else noise_std
        y = simulate_pictures(self.operator, images, level, seed)
        return y[:, 0, 0] if images.shape[1:] == shape else y

    def reconstruct(
        self, measurements: Measurements, recovery: str | None = None, **reading: Any
    ) -> np.ndarray:
        """Images [N, H, W, C] from an array or file of y. `reading` holds `Instrument`'s fields."""
        results = self.stream(measurements, recovery, **reading).results
        return _concatenated({"images": result["images"]} for result in results)["images"]

    def recover(
        self, measurements: Measurements, recovery: str | None = None, **reading: Any
    ) -> Arrays:
        """As `reconstruct`, with every other result beside `images`."""
        return _concatenated(self.stream(measurements, recovery, **reading).results)

    def stream(
        self,
        measurements: Measurements,
        recovery: str | None = None,
        *,
        once: bool = False,
        **reading: Any,
    ) -> Stream:
        """As `recover`, a chunk at a time, for files bigger than memory.

        `once` says that no other file follows, so that a short one need not wait for tracing.
        """
        graph, instrument = self.graph(recovery), Instrument(self.operator, **reading)

        def quickest(num_rows: int, rows_each: int | None = None) -> Recover:
            is_traced = not once or graph.is_worth_tracing(num_rows, rows_each)
            return graph if is_traced else graph.untraced

        judge = functools.partial(fits_better_transposed, self.operator, quickest(1), graph.verdict)
        file = instrument.read(measurements, judge)
        # Without blocks, [N, 1, m] is a batch with a spare axis, as PyTorch gives it.
        is_batch = file.grid is None or (not self.config.blocks and len(file) in file.grid)
        is_batch = is_batch and instrument.block_positions is None
        on_rows = quickest(len(file) if is_batch else 1)
        calibration = Calibration(instrument, file, on_rows, graph.verdict)
        file, checked, method = calibration.file, calibration.checked, graph.reconstructor
        gain = abs(file.gain)
        noise = None if instrument.noise_std is None else instrument.noise_std / gain

        def recover(y: np.ndarray) -> Arrays:
            level = noise
            # The blocks of a picture show their noise far better together than a network sees it.
            if noise is None and y.ndim > 2 and not method.judges_noise:
                level = calibration.noise_in(y, method.floor_level)
            on_y = on_rows if is_batch else quickest(len(file), y.size // file.width)
            result = on_y(y, level)
            return result | {"noise_std": result["noise_std"] * np.float32(gain)}

        if is_batch:
            if noise is None and method.assumes_floor:
                rows = file.spread(min(JUDGED_ROWS, rows_per_chunk([file.width])))
                noise = calibration.noise_in(rows, method.floor_level)
            return Stream(len(file), checked(map(recover, file.chunks(graph.chunk_rows))))
        if not self.config.blocks:
            raise InputError(
                f"{file.label} holds a grid of rows, like the blocks of a picture, but whole "
                "images are expected. Give one row an image, or add --blocks (for a run, "
                "in training)."
            )
        mosaic = Mosaic(file, self.operator.image_shape, instrument.block_positions)
        pictures = (
            mosaic.finished(recover(y), instrument.picture_shape) for y in mosaic.pictures()
        )
        return Stream(mosaic.count, checked(pictures))

    def export(
        self,
        export_dir: str | Path,
        recovery: str | None = None,
        versioned: bool = False,
        xla: bool = False,
        public_data: bool = False,
    ) -> Path:
        """Writes a SavedModel, and returns its folder."""
        if not public_data and self.reveals_pictures():
            raise InputError(
                "This run learned so few pictures that anyone with its export could draw them "
                "again. Train anew with the default method, or add --public_data if they are not "
                "private."
            )
        signatures = Signatures(self.graph(recovery))
        if self.config.blocks:
            signatures.add_picture()
        self._add_signatures(signatures)
        return export_graph(signatures, export_dir, versioned, xla)

    def _add_signatures(self, signatures: Signatures) -> None:  # noqa: B027
        """Those that only some priors have."""


def _concatenated(chunks: Iterable[Arrays]) -> Arrays:
    parts = list(chunks)
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
