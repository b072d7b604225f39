"""What looks at a whole file of y, with or without a run. An export judges each row alone."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from csgan_tf.archives import Arrays
from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.errors import InputError
from csgan_tf.instrument.instrument import Instrument
from csgan_tf.instrument.likelihood import Likelihood
from csgan_tf.instrument.mistakes import OVERRIDE, check_order
from csgan_tf.instrument.noise import evident_noise
from csgan_tf.instrument.scale import Recover, find_scale
from csgan_tf.instrument.verdict import Verdict
from csgan_tf.instrument.wild_readings import without_wild_readings
from csgan_tf.sensing.brightness import bright_level

logger = logging.getLogger(__name__)
_VERDICT_ROWS, _NAMED_ROWS = 64, 8


class Calibration:
    """
    Attributes:
        file: the rows on the scale of A x, without their wild readings.
    """

    def __init__(
        self, instrument: Instrument, file: Rows, recover: Recover, verdict: Verdict
    ) -> None:
        self._instrument, self._verdict, self._has_told_noise = instrument, verdict, False
        self._likelihood = Likelihood.of(instrument.operator) if instrument.check else None
        if self._likelihood is not None:
            check_order(file, self._likelihood)
            if (mended := without_wild_readings(file, self._likelihood)) is not file:
                check_order(file := mended, self._likelihood)
        self._scale = find_scale(instrument, file, recover, verdict)
        self.file = self._scale.file

    def noise_in(self, y: np.ndarray, floor_level: float) -> float | None:
        """The noise that rows, or the blocks of a picture, show together, if above the floor."""
        if self._likelihood is None:
            return None
        noise = evident_noise(self._likelihood, y.reshape(-1, y.shape[-1]), floor_level, y.ndim > 2)
        if noise is not None and not self._has_told_noise:
            self._has_told_noise = True
            logger.info(
                "y shows noise of about %.2g. --noise_std sets another.",
                noise * abs(self.file.gain),
            )
        return noise

    def checked(self, results: Iterable[Arrays]) -> Iterator[Arrays]:
        """Passes results on, and stops when most of the lit rows so far are invalid."""
        if not self._instrument.check:
            yield from results
            return
        rms = self._scale.rms
        lit = rms >= max(self._verdict.typical, bright_level(rms)) / 2
        needed = min(_VERDICT_ROWS, int(lit.sum()))
        position = seen = failed = doubtful = 0
        first: list[int] = []
        for result in results:
            valid = result["valid"].ravel()
            here = lit[position : position + len(valid)]
            first += (position + np.flatnonzero(~valid))[: _NAMED_ROWS - len(first)].tolist()
            position += len(valid)
            seen, failed = seen + int(here.sum()), failed + int((here & ~valid).sum())
            doubtful += int(np.sum(~valid))
            if seen >= needed and failed > seen / 2:
                raise InputError(self._refusal())
            yield result
        if doubtful:
            logger.warning(
                "%d of %d rows are invalid (%s, counting from 0): they hold mostly noise, or come "
                "from another matrix, gain or kind of scene.",
                *(
                    doubtful,
                    position,
                    ", ".join(map(str, first)) + ", ..." * (doubtful > len(first)),
                ),
            )

    def _refusal(self) -> str:
        if not self._verdict.bright:
            return (
                f"Most of {self.file.label} is no picture under this operator: it probably comes "
                "from another matrix (--operator), gain (--gain) or dark level (--offset), or has "
                f"more noise than --noise_std says; {OVERRIDE}"
            )
        return (
            f"The run cannot explain {self.file.label}: it probably comes from another matrix "
            "(--operator), pixel order (--pixel_order in training), gain (--gain) or dark level "
            "(--offset). If the scenes are of another kind than the run's, recover them with no "
            f"run; {OVERRIDE}"
        )
