import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from csgan_tf.data.arrays.measurements import as_rows, in_memory
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.data.pipelines import image_batches, measurement_batches, plain_errors
from csgan_tf.errors import InputError


def numbered_rows(count):
    return as_rows(in_memory(np.arange(count)[:, None] * np.ones(2)), 2, layout="rows")


def numbers(dataset, steps):
    return np.array([batch["measurements"][:, 0] for batch in dataset.take(steps)])


@pytest.mark.parametrize("count", [3, 10])
def test_each_epoch_holds_every_row_once_in_a_new_order(count):
    epochs = numbers(measurement_batches(numbered_rows(count), 6, 0), count).reshape(6, count)
    assert (np.sort(epochs) == np.arange(count)).all()
    assert len(np.unique(epochs, axis=0)) > 2


def test_batches_depend_only_on_seed_and_step():
    rows = numbered_rows(10)
    whole = numbers(measurement_batches(rows, 4, 7), 9)
    assert (numbers(measurement_batches(rows, 4, 7, start_step=4), 5) == whole[4:]).all()
    assert (numbers(measurement_batches(rows, 4, 8), 9) != whole).any()


def test_images_keep_their_labels_and_have_static_shapes(idx_folder):
    dataset = image_batches(open_split(DataSpec(str(idx_folder)), "train"), 16, 0)
    assert dataset.element_spec == {
        "images": tf.TensorSpec((16, 28, 28, 1), tf.float32),
        "labels": tf.TensorSpec((16,), tf.int32),
    }
    batch = next(dataset.as_numpy_iterator())
    assert (np.rint(batch["images"][:, 0, 0, 0] * 255) % 3 == batch["labels"]).all()


def test_patches_reach_every_place_and_shards_divide_the_batch(tmp_path):
    picture = np.arange(20, dtype=np.uint8).reshape(4, 5)
    Image.fromarray(picture).save(tmp_path / "a.png")
    images = open_split(DataSpec(str(tmp_path), image_shape=(2, 2, 1), blocks=True), "all")

    def patches(shard):
        dataset = image_batches(images, 128, 0, start_step=3, shard=shard, patch_shape=(3, 2))
        return np.rint(next(dataset.as_numpy_iterator())["images"][..., 0] * 255)

    whole = patches((0, 1))
    assert set(whole[:, 0, 0]) == set(picture[:2, :4].ravel())
    assert (whole - whole[:, :1, :1] == picture[:3, :2]).all()
    assert (np.concatenate([patches((0, 2)), patches((1, 2))]) == whole).all()


def test_a_batch_that_replicas_cannot_share_is_refused():
    with pytest.raises(InputError, match="multiple of 2"):
        measurement_batches(numbered_rows(4), 5, 0, shard=(0, 2))


def test_an_unreadable_image_comes_out_of_a_graph_as_one_line(tmp_path):
    Image.new("L", (4, 4), 200).save(tmp_path / "broken.png")
    images = open_split(DataSpec(str(tmp_path), image_shape=(4, 4, 1)), "all")
    (tmp_path / "broken.png").write_text("text")
    with pytest.raises(InputError) as direct:
        images.read([0])
    step = tf.function(lambda batches: batches.get_next(), autograph=False)
    with pytest.raises(InputError, match=r"broken\.png") as streamed, plain_errors():
        step(iter(image_batches(images, 2, 0)))
    assert str(streamed.value) == str(direct.value)
