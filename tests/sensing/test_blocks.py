"""Cutting pictures into blocks and putting them back."""

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.blocks import BlockOperator, cut
from csgan_tf.sensing.registry import create_operator

PICTURES = np.arange(2 * 6 * 8 * 3, dtype=np.float32).reshape(2, 6, 8, 3)
BLOCK = create_operator("gaussian", (2, 4, 3), 5)


def test_each_block_gives_a_row_of_y_and_the_adjoint_puts_it_back():
    operator = BlockOperator(BLOCK, 3, 2)
    blocks = np.array(
        [p[i : i + 2, j : j + 4] for p in PICTURES for i in (0, 2, 4) for j in (0, 4)]
    )
    y = operator.forward(PICTURES)
    np.testing.assert_array_equal(y, BLOCK.forward(blocks))
    np.testing.assert_array_equal(operator.join(blocks), PICTURES)
    np.testing.assert_allclose(np.vdot(operator.adjoint(y), PICTURES), np.vdot(y, y), rtol=1e-5)


def test_a_graph_takes_any_grid_and_keeps_the_sizes_it_knows():
    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 3])])
    def round_trip(pictures):
        operator = BlockOperator(BLOCK, tf.shape(pictures)[1] // 2, tf.shape(pictures)[2] // 4)
        blocks = operator.split(pictures)
        assert blocks.shape.as_list() == [None, 2, 4, 3]
        assert BlockOperator(BLOCK, 3, 2).join(blocks).shape.as_list() == [None, 6, 8, 3]
        return operator.join(blocks)

    for pictures in PICTURES, PICTURES[:1, :4, :4]:
        np.testing.assert_array_equal(round_trip(pictures), pictures)


def test_cutting_repeats_the_edge_and_leaves_whole_sides_alone():
    blocks = cut(PICTURES[:1, :5], BLOCK)
    assert blocks.shape == (1, 3, 2, 2, 4, 3)
    np.testing.assert_array_equal(blocks[0, 2, 1], PICTURES[0, [4, 4], 4:])
