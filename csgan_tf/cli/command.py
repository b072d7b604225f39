"""What every command shares: its own flags, help, notices, and errors in one line."""

import contextlib
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from absl import flags

from csgan_tf.errors import InputError
from csgan_tf.paths import expanded


class Command:
    """Holds its flags itself, so that commands can share names and run in one process."""

    def __init__(self, name: str, summary: str | None) -> None:
        self.name, self._summary = f"csgan-{name}", summary
        self.flags = flags.FlagValues()
        self.flags.set_gnu_getopt()
        self._required: list[str] = []

    def flag(
        self, define: Callable[..., Any], name: str, *arguments: Any, required: bool = False
    ) -> None:
        """Calls one of absl's DEFINE functions for this command."""
        define(name, *arguments, flag_values=self.flags, module_name=self.name)
        self._required += [name] * required

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of the flags that have a value."""
        values = {name: self.flags[name].value for name in names}
        return {name: value for name, value in values.items() if value is not None}

    def run(self, action: Callable[[flags.FlagValues], None], argv: list[str] | None) -> None:
        argv = sys.argv[1:] if argv is None else argv
        if {"-h", "--help", "--helpfull", "--helpshort"} & set(argv):
            print(f"{self._summary}\n{self.flags.get_help()}")
            return
        _show_notices()
        try:
            self._parse(argv)
            with _stopping_cleanly():
                action(self.flags)
        except (InputError, OSError) as error:
            hint = "" if isinstance(error, InputError) else ". Mend that and run it again."
            self._exit(f"error: {error}{hint}", 1)
        except KeyboardInterrupt as stop:
            self._exit(f"stopped. {stop}", 130)

    def _parse(self, argv: list[str]) -> None:
        self.flags.unparse_flags()
        try:
            _, *extra = self.flags([self.name, *argv])
        except flags.Error as error:
            self._exit(f"error: {error}. See --help.", 2)
        if extra:
            self._exit(f"error: {extra[0]} is not a flag. Write --name=value; see --help.", 2)
        for name, value in self.given(self.flags).items():
            if isinstance(value, str) and expanded(value) != value:
                self.flags[name].value = expanded(value)
        if missing := [name for name in self._required if not self.flags[name].value]:
            self._exit(f"error: --{missing[0]} is required. See --help.", 2)

    def _exit(self, message: str, status: int) -> NoReturn:
        print(f"{self.name}: {' '.join(message.split())}", file=sys.stderr)
        sys.exit(status)


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Makes `kill` and a closed terminal act as Ctrl-C does, so that no half-written file stays."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [each for each in numbers if signal.getsignal(each) == signal.SIG_DFL]  # Not nohup's.

    def stop(*_: object) -> None:
        for number in numbers:  # A second signal would interrupt the clearing up.
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _show_notices() -> None:
    logger = logging.getLogger("csgan_tf")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
