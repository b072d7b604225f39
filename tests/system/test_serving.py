"""The SavedModel as other programs meet it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import saved_model_pb2

from csgan_tf import InputError
from tests.system import programs
from tests.system.support import BARE, Child, spots


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4, equal_nan=False)


class Served:
    def __init__(self, folder):
        self.model = tf.saved_model.load(str(folder))

    def __call__(self, signature="serving_default", **inputs):
        tensors = {name: tf.constant(value, tf.float32) for name, value in inputs.items()}
        result = self.model.signatures[signature](**tensors)
        return {name: value.numpy() for name, value in result.items()}


def graph_of(folder):
    content = (folder / "saved_model.pb").read_bytes()
    return saved_model_pb2.SavedModel.FromString(content).meta_graphs[0].graph_def


def nodes_of(folder):
    graph = graph_of(folder)
    # Saving and restoring variables is always the host's work.
    functions = [each for each in graph.library.function if "_traced_" not in each.signature.name]
    return [*graph.node, *(node for function in functions for node in function.node_def)]


@pytest.fixture(scope="module")
def default(trained):
    return trained("unrolled")


@pytest.fixture(scope="module")
def exports(trained):
    return {method: Served(trained(method).export) for method in ("unrolled", "csgan")}


@pytest.fixture(scope="module")
def y(default):
    """Runs of one seed share their Gaussian operator, so these rows suit them all."""
    return default.y[:7]


@pytest.fixture(scope="module")
def expected(default, y):
    return default.run.reconstruct(y)


both = pytest.mark.parametrize("method", ["unrolled", "csgan"])


def test_it_runs_inside_another_tf_function(exports, y, expected):
    @tf.function(input_signature=[tf.TensorSpec([None, y.shape[1]])], autograph=False)
    def negatives(rows):
        return 1 - exports["unrolled"].model.signatures["serving_default"](rows)["images"]

    assert_close(negatives(y), 1 - expected)


def test_it_runs_inside_a_tf_data_map(exports, y, expected):
    signature = exports["unrolled"].model.signatures["serving_default"]
    reconstruct = tf.autograph.experimental.do_not_convert(lambda rows: signature(rows)["images"])
    batches = tf.data.Dataset.from_tensor_slices(y).batch(3).map(reconstruct)
    assert_close(np.concatenate(list(batches)), expected)


def test_it_runs_as_a_keras_layer(default, y, expected):
    layer = keras.layers.TFSMLayer(str(default.export), call_endpoint="serving_default")
    rows = keras.Input(y.shape[1:])
    assert_close(keras.Model(rows, layer(rows)["images"])(y), expected)


def test_saved_model_cli_runs_it(default, y, expected, tmp_path):
    np.save(tmp_path / "y.npy", y)
    arguments = ["run", "--dir", default.export, "--tag_set", "serve", "--outdir", tmp_path]
    arguments += [
        "--signature_def",
        "serving_default",
        "--inputs",
        f"measurements={tmp_path}/y.npy",
    ]
    status, output = Child(tmp_path / "log", programs.saved_model_cli, arguments).wait()
    assert status == 0, output
    assert_close(np.load(tmp_path / "images.npy"), expected)


@both
def test_no_device_is_pinned_and_no_python_is_called(trained, method):
    nodes = nodes_of(trained(method).export)
    assert {node.name for node in nodes if node.device and node.op != "Const"} == set()
    assert not any("PyFunc" in node.op for node in nodes)


def test_an_export_loads_without_warnings(default, caplog):
    tf.saved_model.load(str(default.export))
    assert "custom gradients" not in caplog.text


def test_neither_critic_nor_optimizer_is_exported(trained, exports):
    networks = trained("csgan").run.model.networks()
    assert len(exports["csgan"].model.weights) <= len(networks["generator"].weights)


@both
def test_the_same_y_gives_the_same_image(exports, method, y):
    np.testing.assert_equal(exports[method](measurements=y), exports[method](measurements=y))


@both
def test_no_rows_give_no_images(exports, method, y):
    assert exports[method](measurements=y[:0])["images"].shape == (0, 8, 8, 1)


@both
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_a_bad_row_is_invalid_and_spoils_no_other(exports, method, y, value):
    spoiled = y.copy()
    spoiled[2, 5] = value
    clean, result = exports[method](measurements=y), exports[method](measurements=spoiled)
    assert not result["valid"][2]
    for name in clean:
        np.testing.assert_array_equal(np.delete(result[name], 2, 0), np.delete(clean[name], 2, 0))


def test_valid_is_false_past_the_stored_threshold(default, exports):
    result = exports["unrolled"](measurements=np.concatenate([default.y[:50], -default.y[:50]]))
    valid = result["valid"]
    assert not valid[result["misfit"] > default.result["misfit_threshold"]].any()
    assert valid[:50].mean() > 0.5 > valid[50:].mean()


@both
def test_calibrated_takes_noise_and_gain(trained, exports, method, y):
    def images(rows, noise_std, gain):
        result = exports[method]("calibrated", measurements=rows, noise_std=noise_std, gain=gain)
        return result["images"]

    blind, told = exports[method](measurements=y)["images"], images(4 * y, 8.0, 4.0)
    assert_close(told, trained(method).run.reconstruct(4 * y, noise_std=8.0, gain=4.0))
    assert np.abs(told - blind).max() > 1e-3
    assert_close(images(y, -1.0, 1.0), blind)


def test_requests_with_their_own_noise_and_gain_can_be_batched(exports, y):
    settings = {"noise_std": [8.0, -1.0, 0.1], "gain": [4.0, 1.0, -2.0]}
    rows = y[:3] * np.c_[settings["gain"]]
    together = exports["unrolled"]("calibrated", measurements=rows, **settings)
    for at in range(3):
        own = {name: values[at] for name, values in settings.items()}
        alone = exports["unrolled"]("calibrated", measurements=rows[at : at + 1], **own)
        for name in "images", "noise_std":
            assert_close(together[name][at], alone[name][0])


def test_measure_applies_the_operator_without_noise(default, exports):
    images, _ = spots(3)
    measured = exports["unrolled"]("measure", images=images)["measurements"]
    assert_close(measured, default.run.measure(images, noise_std=0))


def test_generate_is_there_only_where_z_has_a_prior(trained, exports):
    z = np.random.default_rng(0).standard_normal((3, 4))
    assert_close(
        exports["csgan"]("generate", latents=z)["images"], trained("csgan").run.generate(z)
    )
    assert "generate" not in exports["unrolled"].model.signatures


def test_classify_is_there_only_where_there_is_a_classifier(default, exports, y):
    result, probabilities = exports["unrolled"]("classify", measurements=y), default.run.classify(y)
    assert_close(result["probabilities"], probabilities)
    np.testing.assert_array_equal(result["labels"], probabilities.argmax(axis=1))
    assert "classify" not in exports["csgan"].model.signatures


def test_complex_y_travels_as_real_then_imaginary_parts(trained):
    fourier = trained("unrolled", **BARE, operator="fourier")
    served, (images, _) = Served(fourier.export), spots(3)
    y = served("measure", images=images)["measurements"]
    real, imaginary = np.split(y, 2, axis=1)
    samples = real + 1j * imaginary
    spectrum = np.fft.fft2(images[..., 0], norm="ortho").reshape(3, 1, -1)
    assert np.abs(samples[..., None] - spectrum).max(axis=0).min(axis=1).max() < 1e-4
    assert_close(served(measurements=y)["images"], fourier.run.reconstruct(samples))


def test_a_versioned_export_takes_the_next_number(trained, tmp_path):
    run = trained("vae").run
    assert run.export(tmp_path, "latent", versioned=True) == tmp_path / "1"
    (tmp_path / "1").rename(tmp_path / "9")
    assert run.export(tmp_path, "elbo", versioned=True) == tmp_path / "10"
    assert {path.name for path in tmp_path.iterdir()} == {"9", "10"}
    y = trained("vae").y[:3]
    assert_close(Served(tmp_path / "10")(measurements=y)["images"], run.reconstruct(y, "elbo"))


@pytest.mark.parametrize("versioned", [False, True])
def test_an_export_is_never_overwritten(default, versioned):
    with pytest.raises(InputError, match="already in use"):
        default.run.export(default.export, versioned=versioned)


def test_a_full_disk_leaves_no_half_export(trained, tmp_path, monkeypatch):
    def save(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", save)
    with pytest.raises(InputError, match="No space left"):
        trained("vae").run.export(tmp_path / "export")
    assert list(tmp_path.iterdir()) == []


@both
def test_the_xla_variant_is_compiled_and_matches(trained, method, y, tmp_path):
    def compiled(folder):
        functions = graph_of(folder).library.function
        return any(each.attr["_XlaMustCompile"].b for each in functions)

    run = trained(method).run
    folder = run.export(tmp_path / "export", xla=True)
    assert compiled(folder)
    assert not compiled(trained(method).export)
    assert_close(Served(folder)(measurements=y)["images"], run.reconstruct(y))


def test_the_warm_up_requests_can_be_replayed(default, exports):
    def fields(message):
        parsed = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
        return {field.field_number: field.data for field in parsed}

    path = default.export / "assets.extra" / "tf_serving_warmup_requests"
    sizes = []
    for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
        request = fields(fields(fields(record)[6])[1])  # PredictionLog.predict_log.request
        signature = fields(request[1])[3].decode()  # .model_spec.signature_name
        entry = fields(request[2])  # .inputs
        rows = tf.make_ndarray(tensor_pb2.TensorProto.FromString(entry[2]))
        sizes.append(len(exports["unrolled"](signature, **{entry[1].decode(): rows})["images"]))
    assert sizes == [1]
