"""What every reader shares: one-line faults, and notices that are given once."""

import contextlib
import functools
import logging
from collections.abc import Iterator

from csgan_tf.errors import InputError


@functools.cache
def notice(message: str, leaves_out: bool = False) -> None:
    """Logs a choice made for the user. Each split opens its source again, hence the cache."""
    logging.getLogger(__name__).log(logging.WARNING if leaves_out else logging.INFO, message)


@contextlib.contextmanager
def reading(what: object, fix: str = "Check that it is whole, or save it again.") -> Iterator[None]:
    """Names `what` when a library cannot read it. Decoders raise errors of every type."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {what}: {cause}. {fix}") from error


def reading_picture(label: str) -> contextlib.AbstractContextManager[None]:
    return reading(f"the image {label}", "Remove it or save it again.")


def shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def check_choice(flag: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{flag}={value} is unknown. Use one of: {', '.join(choices)}.")
