"""What every command shares: its own flags, help, notices, and errors in one line."""

import logging
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from absl import flags

from csgan_tf.errors import InputError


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
        if missing := [name for name in self._required if not self.flags[name].value]:
            self._exit(f"error: --{missing[0]} is required. See --help.", 2)

    def _exit(self, message: str, status: int) -> NoReturn:
        print(f"{self.name}: {' '.join(message.split())}", file=sys.stderr)
        sys.exit(status)


def _show_notices() -> None:
    logger = logging.getLogger("csgan_tf")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
