"""Training looks at samples of its data, which must stand for the whole of it."""

import dataclasses

import numpy as np
import pytest

import csgan_tf
from csgan_tf import InputError
from csgan_tf.runs.rivals import Rivals, trial
from csgan_tf.workflows import sampling
from csgan_tf.workflows.training import continuing, rivals
from csgan_tf.workflows.training.data import TrainingData
from csgan_tf.workflows.training.validation import Validation

SMALL = {"image_shape": "14,14,1", "num_measurements": 40}
TINY = SMALL | {"stages": 0, "inner_steps": 0}


def model_of(data):
    model = csgan_tf.build_model(data.config, data.operator)
    model.adapt(*data.sample())
    return model


def test_large_images_are_not_too_few_for_a_covariance(digits, monkeypatch):
    data = TrainingData.open(TINY | {"data": "sample"})
    monkeypatch.setattr(rivals, "_FITTED_VALUES", 20 * 14 * 14)
    error = trial(data.operator, digits, data.config.noise_std)
    fitted = rivals.fitted_linear(data.images, data.config, data.operator)
    own, general = (Rivals(each).under(data.operator, 1e-5)["linear"] for each in (fitted, None))
    assert error(own) < 0.45 * error(general)


def test_large_images_are_not_too_few_for_a_generator(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 100 * 14 * 14)
    assert model_of(TrainingData.open(TINY | {"data": "sample"})).trains_generator()


def test_the_images_that_a_run_keeps_come_from_all_over():
    ramp = np.linspace(0, 1, 500)[:, None, None, None]
    assert np.ptp(Rivals(images=ramp).to_arrays(None)["validation_images"]) == 1


def test_validation_takes_rows_from_all_over_and_withholds_whole_pairs():
    data = TrainingData.open(TINY | {"data": "sample", "num_clean": 0, "operator": "binary_pairs"})
    validation, rows = Validation(data, model_of(data)), data.validation_measurements
    assert len(validation.y) < len(rows)
    np.testing.assert_array_equal(validation.y[-1], rows.read(np.array([len(rows) - 1]))[0])
    assert set(validation._withheld) == set(validation._withheld ^ 1)


def test_stopping_early_is_refused_where_it_cannot_be_learned():
    with pytest.raises(InputError, match="--early_stop_share needs"):
        TrainingData.open(
            SMALL | {"data": "sample", "operator": "binary_pairs", "early_stop_share": 0.4}
        )


def test_new_data_keeps_the_instrument_and_gets_a_classifier_by_its_labels(run):
    description = run.directory.description()
    config = dataclasses.replace(description.config, gain=0.5, classifier=False)
    parent = dataclasses.replace(description, config=config)
    assert continuing.inherited(parent, {"measurements": "y.npy"})["gain"] == 0.5
    assert "gain" not in continuing.inherited(parent, {"measurements": "y.npy", "operator": "A"})
    assert "classifier" not in continuing.inherited(parent, {"data": "sample"})
