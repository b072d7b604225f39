"""What a blurred picture, or a sinogram, says of an operator whose sizes were left open."""

import dataclasses
import logging

import numpy as np

from csgan_tf.config import OperatorSettings, parse_image_shape
from csgan_tf.data.arrays.stored import StoredArray
from csgan_tf.data.reading import shape_text
from csgan_tf.errors import InputError
from csgan_tf.instrument.operators import as_array
from csgan_tf.sensing.radon import by_angle, even_angles

logger = logging.getLogger(__name__)
# An array that is longer and thinner than this is as likely to be rows, or a stack, as a picture.
_WIDEST_PICTURE = 4
# Projections whose sums differ by more than this share have lost part of the object.
_UNEVEN_SUMS = 0.01


def sized_by_measurements(settings: OperatorSettings, y: StoredArray) -> OperatorSettings:
    """Fills in only what y leaves in no doubt."""
    if settings.operator == "convolution" and settings.image_shape is None:
        return dataclasses.replace(settings, image_shape=_picture_shape(y))
    if settings.operator == "radon" and len(y.shape) in (2, 3) and min(y.shape[-2:]) > 1:
        return _of_sinograms(settings, y)
    return settings


def _picture_shape(y: StoredArray) -> tuple[int, int, int]:
    shape = y.shape
    readings = {shape[-3:]} if len(shape) in (3, 4) and shape[-1] in (1, 3) else set()
    if not readings and len(shape) in (2, 3):  # MATLAB users stack along the last axis.
        readings = {(*shape[-2:], 1), (*shape[:2], 1)}
    likely = [each for each in readings if max(each[:2]) <= _WIDEST_PICTURE * min(each[:2])]
    squares = [each for each in likely if each[0] == each[1]]
    if len(likely := squares or likely) != 1:
        raise InputError(
            f"{y.label} has shape {shape_text(shape)}, which leaves the size of its pictures "
            "open. Give --image_shape."
        )
    logger.info("y is taken to hold pictures of %s. --image_shape sets another.", likely[0])
    return parse_image_shape(likely[0])


def _of_sinograms(settings: OperatorSettings, y: StoredArray) -> OperatorSettings:
    size, shape = y.shape[-2:], settings.image_shape
    if shape is None or shape[2] > 1:
        return settings
    # Rows of whole sinograms are far longer than any projection.
    longest = 2 * max(shape)
    if settings.angles is not None:
        angles = np.ravel(as_array(settings.angles))
    elif settings.num_angles is not None:
        angles = even_angles(settings.num_angles)
    else:
        if max(size) <= longest:
            logger.warning("If %s is a sinogram, give --num_angles or --angles.", y.label)
        return settings
    detectors = sum(size) - len(angles)
    is_open = settings.num_detectors in (None, detectors)
    if len(angles) not in size or detectors > longest or not is_open:
        return settings
    axis = settings.axis_detector
    if axis is None:
        one = y.values[None] if len(y.shape) == 2 else y.take(np.array([y.shape[0] // 2]))
        axis = _axis_detector(by_angle(one, len(angles))[0], angles)
    return dataclasses.replace(settings, num_detectors=detectors, axis_detector=axis)


def _axis_detector(sinogram: np.ndarray, angles: np.ndarray) -> float | None:
    """An object's centre of mass circles the axis. None if that is at the usual detector."""
    detectors, radians = sinogram.shape[1], np.radians(angles)
    lit = np.real(sinogram).astype(float)
    lit -= np.median(lit[:, [0, -1]])
    sums = lit.sum(axis=1)
    if len(angles) < 6 or not sums.std() < _UNEVEN_SUMS * abs(sums.mean()):
        return None
    terms = np.stack([np.ones_like(radians), np.cos(radians), np.sin(radians)], axis=1)
    centres, inverse = lit @ np.arange(detectors) / sums, np.linalg.pinv(terms)
    doubt = np.std(centres - terms @ inverse @ centres, ddof=3) * np.linalg.norm(inverse[0])
    axis = round(float(inverse[0] @ centres), 2)
    if abs(axis - detectors // 2) < max(0.25, 4 * float(doubt)):
        return None
    logger.info("The axis of rotation faces detector %g. --axis_detector sets another.", axis)
    return axis
