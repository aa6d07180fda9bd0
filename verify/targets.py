"""What a target names: a file, a folder, or something bundled."""

from dataclasses import dataclass
from pathlib import Path

from verify.errors import InputError
from verify.language.hints import suggestion
from verify.language.source import bundled_folder


@dataclass(frozen=True)
class Target:
    name: str
    # Each file with the name of its statement.
    files: dict[str, Path]
    is_folder: bool


def resolve(target: str, out: Path | None = None) -> Target:
    """A path on disk wins over a bundled name. A folder on disk is searched all the way down, but for `out`."""
    try:
        return _on_disk(target, out) or _bundled(target)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {target}: {getattr(error, 'strerror', None) or error}") from None


def everything_bundled() -> list[Target]:
    """Each bundled folder that has statements of its own."""
    root = bundled_folder()
    return [
        _bundled(folder.relative_to(root).as_posix())
        for folder in sorted({p.parent for p in root.rglob("*.thm")})
    ]


def _on_disk(target: str, out: Path | None) -> Target | None:
    path = Path(target)
    for file in (path, Path(f"{target}.thm")):
        if file.exists() and not file.is_dir():
            return Target(file.stem, {_name(file): file}, False)
    if not target or not path.is_dir():
        return None
    skipped = out.resolve() if out and not path.resolve().is_relative_to(out.resolve()) else None
    found = [
        file
        for file in sorted(path.rglob("*.[tT][hH][mM]"))
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not (skipped and file.resolve().is_relative_to(skipped))
    ]
    if not found and not (bundled_folder() / target).is_dir():
        raise InputError(f"there is no .thm file in {target}")
    return Target(path.resolve().name, {_name(file): file for file in found}, True) if found else None


def _bundled(target: str) -> Target:
    root, name = bundled_folder(), target.strip("/").removesuffix(".thm")
    files = {_name(path.relative_to(root)): path for path in sorted(root.rglob("*.thm"))}
    if name in files:
        return Target(name, {name: files[name]}, False)
    inside = {other: path for other, path in files.items() if other.rpartition("/")[0] == name}
    if not inside:
        known = [*files, *{other.rpartition("/")[0] for other in files}]
        near = next((other for other in files if other.endswith(f"/{name}")), name)
        raise InputError(
            f"no file, folder or bundled statement is called `{target}`{suggestion(near, known)}"
        )
    return Target(name, inside, True)


def _name(path: Path) -> str:
    return path.as_posix().removesuffix(".thm")
