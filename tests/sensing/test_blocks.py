"""Cutting pictures into blocks and putting them back."""

import numpy as np
import tensorflow as tf

from csgan_tf.sensing.blocks import pad_to_blocks, to_blocks, to_pictures

PICTURES = np.arange(2 * 6 * 8 * 3, dtype=np.float32).reshape(2, 6, 8, 3)


def test_blocks_come_row_by_row_and_go_back():
    expected = [p[i : i + 2, j : j + 4] for p in PICTURES for i in (0, 2, 4) for j in (0, 4)]
    blocks = to_blocks(PICTURES, (2, 4))
    np.testing.assert_array_equal(blocks, expected)
    np.testing.assert_array_equal(to_pictures(blocks, 3, 2), PICTURES)


def test_a_graph_takes_any_grid_and_keeps_the_sizes_it_knows():
    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 3])])
    def round_trip(pictures):
        blocks = to_blocks(pictures, (2, 4))
        assert blocks.shape.as_list() == [None, 2, 4, 3]
        assert to_pictures(blocks, 3, 2).shape.as_list() == [None, 6, 8, 3]
        result = to_pictures(blocks, tf.shape(pictures)[1] // 2, tf.shape(pictures)[2] // 4)
        assert result.shape[-1] == 3
        return result

    for pictures in PICTURES, PICTURES[:1, :4, :4]:
        np.testing.assert_array_equal(round_trip(pictures), pictures)


def test_padding_repeats_the_edge_and_leaves_whole_sides_alone():
    padded = pad_to_blocks(PICTURES[0], (4, 4))
    np.testing.assert_array_equal(padded, PICTURES[0][[0, 1, 2, 3, 4, 5, 5, 5]])
