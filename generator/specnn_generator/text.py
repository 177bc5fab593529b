"""Reads a spec or pyproject.toml as text, and finds what pasting may have left in it."""

from pathlib import Path

from specnn_generator.problems import Position, invalid

MAX_BYTES = 256 * 1024

_PASTED = {
    "\xa0": "replace the no-break space on line {line} with an ordinary one",
    "```": "remove the Markdown fence",
    "<<<<<<<": "resolve the merge conflict",
    "=======": "resolve the merge conflict",
}


def read_text(path: Path, shown: str) -> str:
    """`shown` is the file's name in messages."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise invalid(Position(shown), f"cannot read the file: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise invalid(Position(shown), f"the file is larger than {MAX_BYTES // 1024} KiB; split it")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        at = offset_position(shown, error.object, error.start)
        raise invalid(at, "the file is not UTF-8 text; save it as UTF-8") from None


def offset_position(shown: str, content: bytes, offset: int) -> Position:
    return Position(shown, content.count(b"\n", 0, offset) + 1, offset - content.rfind(b"\n", 0, offset))


def advice_for(text: str, at: Position, signs: dict[str, str]) -> str | None:
    """The advice for a sign on the line of a syntax error, or on the one before, where it may start."""
    nearby = list(enumerate(text.split("\n"), 1))[max(at.line - 2, 0) : at.line]
    for number, line in reversed(nearby):
        for sign, advice in (_PASTED | signs).items():
            if sign in line:
                return advice.format(line=number)
    return None
