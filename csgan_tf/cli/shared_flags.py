"""Groups of flags that several commands take, and the library objects they stand for."""

import collections
import dataclasses
import typing
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from absl import flags

from csgan_tf import runtime
from csgan_tf.cli.command import Command
from csgan_tf.config import (
    CONFIGS,
    FILE_SETTINGS,
    LAYOUTS,
    RECOVERIES,
    RECOVERY_SETTINGS,
    SPLITS,
    Config,
    OperatorSettings,
    UnrolledConfig,
    number_or_text,
    parse_image_shape,
)
from csgan_tf.errors import InputError

if TYPE_CHECKING:
    from csgan_tf.runs.run import Run
    from csgan_tf.runs.trained import TrainedRun

SCENE = ("data", "split", "num_images", "noise_std", "snr_db", "pixel_range", "seed")
# The seed of the operator has another name here, since --seed is that of the noise.
_OPERATOR = tuple(name for name in OperatorSettings.names() if name not in ("seed", "image_shape"))
_DEFINERS: dict[object, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
}


def add_settings(command: Command, names: Iterable[str]) -> None:
    """A flag for each of these settings. Unset, it leaves the choice to the preset."""
    for name in names:
        fields = {
            method: field
            for method, kind in CONFIGS.items()
            for field in dataclasses.fields(kind)
            if field.name == name
        }
        field, meaning = next(iter(fields.values())), _meaning(fields)
        if choices := field.metadata["choices"]:
            command.flag(
                flags.DEFINE_enum, name, None, choices, f"{meaning} Default: {field.default}."
            )
        else:
            kind = (typing.get_args(field.type) or [field.type])[0]
            command.flag(_DEFINERS.get(kind, flags.DEFINE_string), name, None, meaning)


def _meaning(fields: dict[str, dataclasses.Field]) -> str:
    """What a setting means to each method that has it."""
    methods = collections.defaultdict(list)
    for method, field in fields.items():
        methods[field.metadata["meaning"]].append(method)
    return " ".join(
        meaning if len(those) == len(CONFIGS) else f"For {', '.join(those)}: {meaning}"
        for meaning, those in methods.items()
    )


def add_run(command: Command, required: bool = False) -> None:
    """Unless a run is `required`, an operator can stand in for one."""
    command.flag(flags.DEFINE_string, "run_dir", None, "A trained run.", required=required)
    add_settings(command, (*RECOVERY_SETTINGS, *_OPERATOR))
    command.flags["operator"].help += " With a run, it takes the place of the run's own."
    command.flags["num_measurements"].help += " With only a run: the first rows of its own."
    command.flag(flags.DEFINE_integer, "operator_seed", 0, "The seed of a random --operator.")
    if not required:
        add_settings(command, ["image_shape", "blocks"])
        command.flag(
            flags.DEFINE_string,
            "baseline",
            None,
            "A classical solver, such as tv, in place of the run or the shipped prior.",
        )
        command.flag(
            flags.DEFINE_enum,
            "preset",
            None,
            ("default", "fast"),
            "Of the shipped prior. fast stops after fewer stages.",
        )


def open_run(command: Command) -> Run:
    """The trained run, or else the shipped prior. --baseline takes the place of either."""
    values = command.flags
    if values.run_dir is None:
        return _open_untrained(command)
    if values.preset is not None:
        raise InputError("A run's --preset is fixed in training. Leave it out, or --run_dir.")
    run = open_trained(command)
    if values.baseline is None:
        return run
    from csgan_tf.runs.untrained import BaselineRun

    return BaselineRun(values.baseline, run.operator, run.config)


def suit_processor(command: Command, kinds: tuple[type[Config], ...] = (UnrolledConfig,)) -> None:
    """For a run of these kinds on whole images, which the command recovers in batches.

    A search is left out by default, since other kernels would round it to other pictures.
    """
    from csgan_tf.runs.directory import RunDirectory

    if command.flags.run_dir is not None:
        config = RunDirectory(command.flags.run_dir).description().config
        if isinstance(config, kinds) and not config.blocks:
            runtime.favour_batches(getattr(config, "width", 0))


def open_trained(command: Command) -> TrainedRun:
    """Imports TensorFlow, but only once the run is known to exist."""
    from csgan_tf.runs.directory import RunDirectory

    values, given = command.flags, command.given(_OPERATOR)
    description = RunDirectory(values.run_dir).description()
    _check_agrees(command, description.config, "operator" in given)
    runtime.import_quietly()
    from csgan_tf.runs.trained import load

    run = load(values.run_dir, **command.given(RECOVERY_SETTINGS))
    if "operator" in given:
        defaults = {"seed": values.operator_seed}
        if run.config.pixel_order == "F" or "pixel_order" in description.given:
            defaults["pixel_order"] = run.config.pixel_order
        return run.with_operator(**defaults | given)
    return run if values.num_measurements is None else run.with_first_rows(values.num_measurements)


def _check_agrees(command: Command, config: Config, has_operator: bool) -> None:
    """Refuses a flag that the run would overrule."""
    fixed = {"image_shape", "blocks", *([] if has_operator else _OPERATOR)} - {"num_measurements"}
    for name, value in command.given(sorted(fixed & set(command.flags))).items():
        if (parse_image_shape(value) if name == "image_shape" else value) != getattr(config, name):
            advice = "Give --operator with it" if name in _OPERATOR else "Leave it out"
            raise InputError(f"--{name} differs from that of the run. {advice}.")
    seed = command.flags["operator_seed"]
    if seed.present and seed.value != config.seed and not has_operator:
        raise InputError("--operator_seed differs from that of the run. Give --operator with it.")


def _open_untrained(command: Command) -> Run:
    values = command.flags.flag_values_dict()
    if values["operator"] is None:
        raise InputError("There is no operator. Give --run_dir or --operator.")
    if searched := command.given(RECOVERY_SETTINGS):
        raise InputError(f"--{min(searched)} changes a run's search. Give --run_dir, or drop it.")
    given = command.given((*_OPERATOR, "image_shape"))
    settings = OperatorSettings(seed=values["operator_seed"], **given)
    runtime.favour_large_pictures()
    runtime.import_quietly()
    from csgan_tf.runs.untrained import open_untrained, sized_by_images

    blocks = bool(values["blocks"] or values.get("block_positions"))
    if values.get("data") and not blocks:
        settings = sized_by_images(settings, values["data"], values["pixel_range"] or "auto")
    return open_untrained(
        settings, values["baseline"], blocks, values.get("measurements"), values["preset"]
    )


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


def add_recovery(command: Command) -> None:
    command.flag(
        flags.DEFINE_enum, "recovery", None, RECOVERIES, "Default: the method's most accurate."
    )


def add_reading(command: Command) -> None:
    command.flag(
        flags.DEFINE_string, "measurements", None, "FILE or FILE:NAME of y.", required=True
    )
    command.flag(
        flags.DEFINE_float, "noise_std", None, "In the units of y. Default: judged from y."
    )
    found = "Default: {}, unless y shows another."
    command.flag(
        flags.DEFINE_string,
        "gain",
        None,
        f"y = gain Ax + offset. A number, or auto. {found.format(1)}",
    )
    command.flag(
        flags.DEFINE_string,
        "offset",
        None,
        f"A number, or a file of dark frames. {found.format(0)}",
    )
    command.flag(
        flags.DEFINE_integer,
        "samples_per_pattern",
        1,
        "Readings in a row to average for each pattern.",
    )
    command.flag(flags.DEFINE_enum, "layout", "auto", LAYOUTS, "Where the file has its images.")
    command.flag(
        flags.DEFINE_bool,
        "check",
        True,
        "Look at the whole file, for its units, noise, wild readings and mistakes.",
    )


def reading(command: Command) -> dict[str, Any]:
    units = {name: number_or_text(text) for name, text in command.given(("gain", "offset")).items()}
    return command.given(("noise_std", "layout", "samples_per_pattern", "check")) | units


def add_output(command: Command, meaning: str, required: bool = True) -> None:
    command.flag(flags.DEFINE_string, "output", None, meaning, required=required)
    add_overwrite(command)


def add_overwrite(command: Command) -> None:
    command.flag(flags.DEFINE_bool, "overwrite", False, "Replace an output that exists.")


def check_output(command: Command) -> None:
    """Refuses an --output that exists, that another flag names, or that the run depends on."""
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
    outputs.check_output(output, inputs, values["overwrite"])
