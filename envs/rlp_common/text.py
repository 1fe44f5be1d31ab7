"""Decode a user's file."""


def decode(content: bytes) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252."""
    from bs4.dammit import UnicodeDammit  # slow to import, and `rlp --help` reads no file

    if not content:  # for which the library would log a warning
        return ""
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
