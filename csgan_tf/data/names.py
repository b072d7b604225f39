"""The names in a folder: their order, and which are the system's own."""

import re


def natural(text: str) -> tuple[str, str]:
    """A sort key that puts 2.png before 10.png."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.lower()), text


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")
