"""The files of a run. docs/run-format.md describes them. Imports no TensorFlow."""

import contextlib
import dataclasses
import logging
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from csgan_tf import atomic
from csgan_tf.archives import Arrays, intact, read_arrays, read_json, write_arrays, write_json
from csgan_tf.config import CONFIGS, FILE_SETTINGS, Config, Inputs
from csgan_tf.errors import InputError
from csgan_tf.paths import expanded
from csgan_tf.runs.migrations import FORMAT_VERSION, present_description

_KEPT_CHECKPOINTS = 2
logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Description:
    """What run.json holds."""

    config: Config
    class_names: tuple[str, ...]
    # Hashes of the content behind each setting that names data, so that files may move.
    fingerprints: dict[str, str]
    given: tuple[str, ...]  # the settings that the user chose

    def choices(self) -> dict[str, Any]:
        """How the run trains, where the user left that open. It holds when the run is resumed,
        on another machine or by a version with other defaults.
        """
        settings = dataclasses.asdict(self.config)
        fixed = {*Inputs.names(), *self.given} - {"precision", "xla"}
        fixed -= {"pixel_order"} - {*self.given}
        return {name: value for name, value in settings.items() if name not in fixed}

    def differences(self, other: Description) -> list[str]:
        """Each way in which `other` departs from this, as a user would say it."""
        ours, theirs = (dataclasses.asdict(each.config) for each in (self, other))
        # Dark frames may move too: the hash of the measurements is taken after subtracting them.
        same_y = self.fingerprints.get("measurements") == other.fingerprints.get("measurements")
        by_content = (*FILE_SETTINGS, "offset") if same_y else FILE_SETTINGS
        changed = [
            f"--{name} is {ours[name]} there and {theirs[name]} here"
            for name in ours
            if name not in by_content and ours[name] != theirs.get(name, ours[name])
        ]
        changed += [
            f"--{name} holds something else than {ours[name]} did"
            for name in FILE_SETTINGS
            if self.fingerprints.get(name) != other.fingerprints.get(name)
        ]
        # Format 1 has no hash of the validation split.
        if self.fingerprints.get("validation") not in (None, other.fingerprints.get("validation")):
            changed.append("the validation images are others than they were")
        return changed


class RunDirectory:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(expanded(path))
        self.description_file = self.path / "run.json"
        self.operator_file = self.path / "operator.npz"
        self.seen_file = self.path / "training_images.npz"
        self.best_file = self.path / "best.npz"
        self.classifier_file = self.path / "classifier.npz"
        self.rivals_file = self.path / "rivals.npz"
        self.result_file = self.path / "result.json"
        self.tensorboard = self.path / "tensorboard"
        self._checkpoints = self.path / "checkpoints"
        self._lock_file = self.path / ".lock"

    def exists(self) -> bool:
        return self.description_file.exists()

    def description(self) -> Description:
        if not self.exists():
            raise InputError(f"There is no run in {self.path}. Check --run_dir, or train one.")
        stored = read_json(self.description_file)
        with intact(self.description_file):
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has run format {stored['format_version']}, and this csgan_tf "
                    f"reads up to {FORMAT_VERSION}. Upgrade csgan_tf."
                )
            stored = present_description(stored)
            config = CONFIGS[stored["config"]["method"]](**stored["config"])
            names, given = tuple(stored["class_names"]), tuple(stored["given"])
            return Description(config, names, stored["fingerprints"], given)

    def describe(self, description: Description) -> None:
        content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(description)}
        write_json(self.description_file, content)

    def result(self) -> dict[str, Any]:
        """What a finished run found, or nothing while it is unfinished."""
        return read_json(self.result_file) if self.result_file.exists() else {}

    def array_files(self) -> list[str]:
        """The run's own files that share a suffix with outputs."""
        fixed = self.operator_file, self.seen_file, self.best_file, self.classifier_file
        return [str(path) for path in (*fixed, self.rivals_file, *self._checkpoint_files())]

    def check_usable(self) -> None:
        """Refuses a folder that holds something other than a run, or the beginnings of one."""
        if self.path.exists() and not self.exists():
            # A user may call a file operator.npz too. A run writes its own after `seen_file`.
            ours = {self.seen_file, self._lock_file}
            ours |= {self.operator_file} if self.seen_file.exists() else set()
            entries = self.path.iterdir() if self.path.is_dir() else [self.path]
            if any(
                entry not in ours and not entry.name.startswith(atomic.STAGING_PREFIX)
                for entry in entries
            ):
                raise InputError(f"{self.path} is not a run or an empty folder. Change --run_dir.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the run for one writer. The system frees the lock when its process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._lock_file)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(
                f"Another process is training {self.path}. Wait for it, or change --run_dir."
            ) from None
        try:
            for folder in (self.path, self._checkpoints):
                for leftover in folder.glob(f"{atomic.STAGING_PREFIX}*"):
                    shutil.rmtree(leftover)
            yield
        finally:
            lock.release()

    def save_checkpoint(self, step: int, arrays: Mapping[str, np.ndarray]) -> None:
        newest = self._checkpoints / f"step-{step:09d}.npz"
        write_arrays(newest, arrays)
        earlier = [path for path in self._checkpoint_files() if path <= newest]
        for path in earlier[_KEPT_CHECKPOINTS:]:
            path.unlink()

    def latest_checkpoint(self) -> Arrays | None:
        """The newest checkpoint that is whole."""
        files = self._checkpoint_files()
        for path in files:
            try:
                return read_arrays(path)
            except InputError:
                logger.warning("%s is damaged, so the checkpoint before it is used.", path)
        if files:
            raise InputError(
                f"Every checkpoint in {self._checkpoints} is damaged. Restore one from a copy, "
                "or train in a new --run_dir."
            )
        return None

    def _checkpoint_files(self) -> list[Path]:
        return sorted(self._checkpoints.glob("step-*.npz"), reverse=True)
