"""Groups of flags that several commands take, and the library objects they stand for."""

import dataclasses
import typing
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from absl import flags

from csgan_tf import runtime
from csgan_tf.cli.command import Command
from csgan_tf.config import (
    FILE_SETTINGS,
    LAYOUTS,
    RECOVERY_SETTINGS,
    SPLITS,
    Config,
    number_or_text,
    parse_image_shape,
)
from csgan_tf.errors import InputError

if TYPE_CHECKING:
    from csgan_tf.runs.run import Run
    from csgan_tf.sensing.operator import Operator

SCENE = ("data", "split", "num_images", "noise_std", "snr_db", "pixel_range", "seed")
_OPERATOR = ("operator", "num_measurements", "scale_factor", "pixel_order", "matrix_layout")
_DEFINERS: dict[object, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
}


def add_settings(command: Command, names: Iterable[str]) -> None:
    """A flag for each of these fields of `Config`. Unset, it leaves the choice to the preset."""
    fields = {field.name: field for field in dataclasses.fields(Config)}
    for name in names:
        field = fields[name]
        meaning, choices = field.metadata["meaning"], field.metadata["choices"]
        if choices:
            command.flag(
                flags.DEFINE_enum, name, None, choices, f"{meaning} Default: {field.default}."
            )
        else:
            kind = (typing.get_args(field.type) or [field.type])[0]
            command.flag(_DEFINERS.get(kind, flags.DEFINE_string), name, None, meaning)


def add_run(command: Command, required: bool = True) -> None:
    command.flag(flags.DEFINE_string, "run_dir", None, "A trained run.", required=required)
    add_settings(command, (*RECOVERY_SETTINGS, "scale_factor", "pixel_order", "matrix_layout"))
    command.flag(
        flags.DEFINE_string, "operator", None, "An operator or matrix file other than the run's."
    )
    command.flag(
        flags.DEFINE_integer,
        "num_measurements",
        None,
        "m of --operator. Without that, use only the first so many rows of the run's own.",
    )
    command.flag(flags.DEFINE_integer, "operator_seed", 0, "The seed of a random --operator.")


def open_run(command: Command) -> "Run":
    """Imports TensorFlow, but only once the run is known to exist."""
    from csgan_tf.runs.directory import RunDirectory

    values = command.flags
    RunDirectory(values.run_dir).description()
    runtime.import_quietly()
    from csgan_tf.runs.run import load

    run = load(values.run_dir, **command.given(RECOVERY_SETTINGS))
    if values.operator is not None:
        return run.with_operator(
            _open_operator(command, run.operator.image_shape, run.config.pixel_order)
        )
    return run if values.num_measurements is None else run.with_first_rows(values.num_measurements)


def add_run_or_operator(command: Command) -> None:
    add_run(command, required=False)
    add_settings(command, ["image_shape"])


def open_operator(command: Command) -> "Operator":
    """The run's operator or, without a run, the one that the flags describe."""
    values = command.flags
    if values.run_dir is not None:
        return open_run(command).operator
    if values.operator is None:
        raise InputError("There is no operator. Give --run_dir or --operator.")
    shape = None if values.image_shape is None else parse_image_shape(values.image_shape)
    runtime.import_quietly()
    return _open_operator(command, shape)


def add_scene(command: Command) -> None:
    command.flag(flags.DEFINE_string, "data", None, "Images, as for train. Default: the run's own.")
    command.flag(
        flags.DEFINE_enum,
        "split",
        None,
        SPLITS,
        "Default: test, or all for new data that has no named test split.",
    )
    command.flag(flags.DEFINE_integer, "num_images", None, "Use only the first so many.")
    command.flag(flags.DEFINE_float, "noise_std", None, "In the units of y. Default: the run's.")
    command.flag(flags.DEFINE_float, "snr_db", None, "Set the noise by rms(Ax) / noise_std, in dB.")
    add_settings(command, ["pixel_range"])
    command.flag(flags.DEFINE_integer, "seed", 0, "Of the noise.")


def add_reading(command: Command) -> None:
    command.flag(
        flags.DEFINE_string, "measurements", None, "FILE or FILE:NAME of y.", required=True
    )
    command.flag(
        flags.DEFINE_float, "noise_std", None, "In the units of y. Default: judged row by row."
    )
    command.flag(flags.DEFINE_string, "gain", "1", "y = gain Ax + offset. A number, or auto.")
    command.flag(flags.DEFINE_string, "offset", "0", "A number, or a file of dark frames.")
    command.flag(flags.DEFINE_enum, "layout", "auto", LAYOUTS, "Where the file has its images.")
    command.flag(flags.DEFINE_bool, "check", True, "Refuse a file that does not belong to the run.")


def reading(command: Command) -> dict[str, Any]:
    options = command.given(("noise_std", "gain", "offset", "layout", "check"))
    return options | {name: number_or_text(options[name]) for name in ("gain", "offset")}


def check_output(command: Command) -> None:
    """Refuses an --output that another flag names as an input, or that the run depends on."""
    from csgan_tf.data import outputs
    from csgan_tf.runs.directory import RunDirectory

    values = command.flags.flag_values_dict()
    output = values.pop("output")
    inputs = [value for value in values.values() if isinstance(value, str)]
    if values["run_dir"] is not None:
        directory = RunDirectory(values["run_dir"])
        config = directory.description().config
        inputs += [getattr(config, name) for name in (*FILE_SETTINGS, "offset")]
        inputs += directory.array_files()
    outputs.check_output(output, inputs)


def _open_operator(
    command: Command, image_shape: tuple[int, int, int] | None, pixel_order: str = "C"
) -> "Operator":
    from csgan_tf.instrument.operators import OperatorSpec

    given: dict[str, Any] = {"pixel_order": pixel_order} | command.given(_OPERATOR)
    return OperatorSpec(image_shape=image_shape, seed=command.flags.operator_seed, **given).open()
