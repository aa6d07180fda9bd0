"""Writing files whole, and never over one that a person wrote or changed."""

import hashlib
import os
import re
import tempfile
from itertools import count
from pathlib import Path

from verify.errors import InputError

# Each file carries a digest of the rest of its text. JSON has no comments, so there it is the first field.
_MARKS = {
    ".thm": "{text}# Written by boundcheck ({digest})\n",
    ".md": "{text}\n<!-- Written by boundcheck ({digest}) -->\n",
    ".html": "{text}\n<!-- Written by boundcheck ({digest}) -->\n",
    ".json": '{{\n "generator": "Written by boundcheck ({digest})",{text}',
}
_MARK = re.compile(r"Written by boundcheck \(([0-9a-f]{12})\)")
_BLANK = "0" * 12
_SLUG_BYTES = 60


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def slug(name: str) -> str:
    """A name as part of a file name. File systems count bytes, and long names must stay apart when cut."""
    whole = re.sub(r"[^\w-]+", "-", name).strip("-") or "statement"
    if len(whole.encode()) <= _SLUG_BYTES:
        return whole
    return f"{whole.encode()[: _SLUG_BYTES - 9].decode(errors='ignore')}-{digest(whole)[:8]}"


def save(path: Path, text: str) -> Path:
    """Write `text` at `path`, or beside it under a numbered name if someone else's file is there."""
    body = text.removeprefix("{") if path.suffix == ".json" else text
    template = _MARKS[path.suffix]
    content = template.format(text=body, digest=digest(template.format(text=body, digest=_BLANK)))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path = own(path)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
            draft = Path(folder, "draft")
            draft.write_text(content, encoding="utf-8", errors="replace", newline="\n")
            os.replace(draft, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another folder with --out") from None
    return path


def own(path: Path) -> Path:
    """The first of `path` and its numbered names that is free, or holds a file as this tool left it."""
    names = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(name for name in names if not os.path.lexists(name) or _is_untouched(name))


def _is_untouched(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    text = path.read_text(encoding="utf-8", errors="replace")
    marks = list(_MARK.finditer(text))
    if not marks:
        return False
    mark = marks[0 if path.suffix == ".json" else -1]
    return mark[1] == digest(text[: mark.start(1)] + _BLANK + text[mark.end(1) :])
