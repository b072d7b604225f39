"""Properties that hold for every registered operator, checked against its dense matrix."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse

from csgan_tf.errors import InputError
from csgan_tf.sensing.function import FunctionOperator
from csgan_tf.sensing.registry import OPERATORS, create_operator, load_operator, save_operator
from csgan_tf.sensing.selection import Selection, first_rows, select_rows
from csgan_tf.sensing.sparse import SparseOperator

STORABLE = [*OPERATORS, "mask", "indices", "sparse"]
every_operator = pytest.mark.parametrize("name", [*STORABLE, "function", "selection"])
seeded = settings(max_examples=5, derandomize=True, deadline=None, database=None)
sides = st.sampled_from([8, 7, 6, 5, 4, 3, 2])
shapes = st.tuples(sides, sides, st.sampled_from([1, 3]))
shares = st.sampled_from([0.3, 0.1, 0.7, 1.0])


def build(name, shape, share=0.3, seed=0):
    generator, size = np.random.default_rng(seed), int(np.prod(shape))
    count = 2 * max(1, int(share * size) // 2)
    mask = generator.random(shape[:2]) < share
    mask[0, 0] = True
    shifted, off_axis = (
        ({"image_origin": "middle"}, {"axis_detector": 0.7}) if seed % 2 else ({}, {})
    )
    by_options = {
        "superresolution": ("superresolution", {}),
        "convolution": ("convolution", {"psf": generator.random((2, 2)), "origin": "middle"}),
        "radon": ("radon", {"num_angles": 1 + int(6 * share)} | off_axis),
        "mask": ("fourier", {"mask": mask, "origin": "middle"} | shifted),
        "indices": ("hadamard", {"indices": [0, *generator.integers(mask.size, size=count)]}),
    }
    if name in by_options:
        return create_operator(by_options[name][0], shape, **by_options[name][1])
    if name == "sparse":
        return SparseOperator.of(sparse.random(count, size, 0.5, random_state=generator), shape)
    if name == "function":
        return FunctionOperator(lambda x: 40 * tf.cumsum(x, axis=2)[:, ::2], shape)
    if name == "selection":
        return Selection(build("convolution", shape), np.arange(count))
    return create_operator(name, shape, count, seed)


def dense(operator):
    rows = operator.patterns(0, operator.num_measurements)
    return rows.reshape(len(rows), -1).astype(np.float64)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=2e-5):
    assert np.shape(actual) == np.shape(expected)
    assert np.linalg.norm(actual - np.asarray(expected)) <= tolerance * np.linalg.norm(expected)


def assert_is_whitened_form_of(operator, matrix):
    shape, (m, n) = operator.image_shape, matrix.shape
    x = normal(3, *shape)
    assert_close(operator.forward(x), x.reshape(3, n) @ matrix.T)
    identity = np.eye(operator.rank, dtype=np.float32)
    basis = operator.backproject(identity).numpy().reshape(-1, n)
    assert_close(operator.project(x), x.reshape(3, n) @ basis.T)
    assert_close(operator.whiten(operator.forward(x)), operator.project(x), 2e-4)
    # Unit noise in y becomes independent noise of deviation 1/gᵢ.
    left = operator.whiten(np.eye(m, dtype=np.float32)).numpy() * operator.gains
    assert_close(left.T @ left, identity, 2e-4)
    if not operator.orthonormal:
        assert 0.8 < np.linalg.norm(basis, 2) <= 1.001
        assert operator.entry_rms == pytest.approx(np.sqrt(np.mean(matrix**2)), rel=0.6)
        return
    assert_close(basis @ basis.T, identity)
    singular_values = np.linalg.svd(matrix, compute_uv=False)
    assert operator.rank == np.count_nonzero(singular_values > 2**-16 * singular_values[0])
    assert_close(np.sort(operator.gains)[::-1], singular_values[: operator.rank])
    assert operator.entry_rms == pytest.approx(np.sqrt(np.mean(matrix**2)), rel=1e-5)


@every_operator
@seeded
@given(shape=shapes, share=shares, seed=st.integers(0, 2**32))
def test_adjoint_and_whitening_identities_hold(name, shape, share, seed):
    operator = build(name, shape, share, seed)
    x, y = normal(3, *shape), normal(3, operator.num_measurements)
    measured = operator.forward(x).numpy()
    gap = np.vdot(measured, y) - np.vdot(x, operator.adjoint(y))
    assert abs(gap) <= 1e-5 * np.linalg.norm(measured) * np.linalg.norm(y)
    assert_is_whitened_form_of(operator, dense(operator))


@every_operator
@seeded
@given(shape=shapes, seed=st.integers(0, 100), scattered=st.booleans())
def test_selected_rows_are_an_operator_of_their_own(name, shape, seed, scattered):
    operator = build(name, shape, 0.7)
    m = operator.num_measurements
    rows = (
        np.random.default_rng(seed).integers(m, size=m // 2 + 1) if scattered else range(m // 2 + 1)
    )
    assume(dense(operator)[rows].any())
    selected = select_rows(operator, rows)
    assert not selected.is_complex
    assert_is_whitened_form_of(selected, dense(operator)[rows])


@pytest.mark.parametrize("name", ["fourier", "mask"])
def test_the_first_rows_of_a_complex_operator_stay_complex(name):
    operator, x = build(name, (6, 5, 1), 0.7), normal(2, 6, 5, 1)
    first = first_rows(operator, 4)
    assert first.is_complex
    assert_close(
        first.forward(x), operator.forward(x).numpy().reshape(2, 2, -1)[..., :4].reshape(2, 8)
    )


@pytest.mark.parametrize("name", STORABLE)
@pytest.mark.parametrize("shape", [(4, 8, 1), (5, 6, 3)])
def test_loading_gives_the_same_operator_without_factorising(name, shape, tmp_path, monkeypatch):
    operator = build(name, shape)
    save_operator(operator, tmp_path / "operator.npz")
    monkeypatch.delattr(np.linalg, "eigh")
    loaded = load_operator(tmp_path / "operator.npz")
    for attribute in ["name", "image_shape", "num_measurements", "is_complex", "entry_rms"]:
        assert getattr(loaded, attribute) == getattr(operator, attribute)
    x = normal(2, *shape)
    np.testing.assert_array_equal(loaded.project(x), operator.project(x))
    np.testing.assert_array_equal(loaded.forward(x), operator.forward(x))


@pytest.mark.parametrize(
    "name",
    ["gaussian", "superresolution", "inpainting", "hadamard_pairs", "fourier", "convolution"],
)
def test_gradients_in_a_loop_export_and_a_nan_row_stays_alone(name, tmp_path):
    operator = build(name, (5, 6, 3))

    def descend(y):
        def step(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                residual = operator.backproject(operator.whiten(operator.forward(x) - y))
                loss = tf.nn.l2_loss(operator.project(residual))
            return [x - tape.gradient(loss, x)]

        start = tf.zeros_like(operator.adjoint(y))
        return tf.while_loop(lambda _: True, step, [start], maximum_iterations=2)[0]

    module = tf.Module()
    module.descend = tf.function(descend, [tf.TensorSpec([None, operator.num_measurements])])
    tf.saved_model.save(module, str(tmp_path))
    y = normal(3, operator.num_measurements)
    expected = (y @ np.linalg.pinv(dense(operator), 1e-5).T).reshape(3, 5, 6, 3)
    y[1] = np.nan
    assert_close(tf.saved_model.load(str(tmp_path)).descend(y).numpy()[::2], expected[::2], 1e-4)


@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - {"radon"}))
def test_shift_test_matches_the_rank_of_all_shifted_patterns(name):
    operator = build(name, (4, 8, 3))
    rows = operator.patterns(0, operator.num_measurements)
    shifted = np.reshape([np.roll(rows, shift, (1, 2)) for shift in np.ndindex(4, 8)], (-1, 96))
    spans = np.linalg.matrix_rank(shifted, 1e-3) == 96
    assert operator.shifts_reveal_null_space == spans


def test_an_operator_equals_only_itself():
    operators = [build(name, (8, 8, 1)) for name in STORABLE] + [
        build("gaussian", (8, 8, 1), seed=1)
    ]
    again = [build(name, (8, 8, 1)) for name in STORABLE]
    equal = [[each.equals(other) for other in operators] for each in again]
    np.testing.assert_array_equal(equal, np.eye(len(again), len(operators)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gausian", (8, 8, 1), 4, 0), "one of gaussian"),
        (("gaussian", (8, 8), 4, 0), "--image_shape"),
        (("gaussian", (8, 8, 1), 0, 0), "--num_measurements"),
        (("gaussian", (2048, 2048, 3), None, 0), "--blocks.*--operator=hadamard"),
        (("binary_pairs", (8, 8, 1), 5, 0), "even"),
        (("inpainting", (8, 8, 1), 65, 0), "only 64"),
        (("hadamard", (2049, 2048, 1), None, 0), "2048x2048"),
        (("superresolution", (8, 8, 1), 10, 0), "gives 16"),
        (("superresolution", (8, 8, 1), None, 0, 0), "--scale_factor"),
    ],
)
def test_bad_requests_get_one_line(arguments, message):
    with pytest.raises(InputError, match=message) as error:
        create_operator(*arguments)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("rows", [[], [-1], [18]])
def test_rows_outside_the_operator_are_refused(rows):
    with pytest.raises(InputError, match="18 rows"):
        select_rows(build("gaussian", (8, 8, 1)), rows)


def test_unreadable_files_are_refused(tmp_path):
    save_operator(build("gaussian", (4, 4, 1)), tmp_path / "whole.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:300])
    (tmp_path / "empty.npz").touch()
    np.savez(tmp_path / "pickled.npz", kind=np.array([{}]))
    np.savez(tmp_path / "other.npz", matrix=np.eye(2))
    for name in ["cut", "empty", "pickled", "other", "absent"]:
        with pytest.raises(InputError, match=name):
            load_operator(tmp_path / f"{name}.npz")
