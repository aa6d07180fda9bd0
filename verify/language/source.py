"""Finding and reading files, and merging what `use` takes in."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from verify import limits
from verify.errors import InputError, Place
from verify.language.hints import suggestion
from verify.language.parse import Line, parse, tokens
from verify.language.spelling import with_labels
from verify.language.text import printable
from verify.language.tree import Expr, transform

VERDICTS = ("proved", "refuted", "undefined", "vacuous", "open")
TOPICS = ("place", "repair", "consequence", "remark")


def bundled_folder() -> Path:
    """A wheel has the statements inside the package; a checkout has them beside it."""
    package = Path(__file__).resolve().parent.parent
    return package / "statements" if (package / "statements").is_dir() else package.parent / "statements"


def find(name: str, folder: Path) -> Path | None:
    """The `.thm` file called `name`, in `folder` or else among the bundled statements.

    A statement may come from anyone, so it cannot have other files, links to them, devices or pipes read.
    """
    for base in (folder, bundled_folder()):
        for path in (base / name, base / f"{name}.thm"):
            try:
                if path.is_file() and path.suffix.lower() == path.resolve().suffix.lower() == ".thm":
                    return path
            except OSError:  # a name that no file can have
                return None
    return None


def read(path: Path | None, place: Place | None = None) -> str:
    """The text of a file, or of standard input."""
    try:
        with open(path or 0, encoding="utf-8-sig", closefd=path is not None) as file:
            return file.read(limits.FILE_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path or 'standard input'} is not UTF-8 text; save it as UTF-8", place) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", place) from None


@dataclass
class Source:
    """The lines of a file and of all that it uses. `layers` has one list a file, in rising precedence."""

    layers: list[list[Line]] = field(default_factory=list)
    may_use: bool = True
    # For each layer, the lines after its `lemmas`.
    lemmas: list[list[Line]] = field(default_factory=list)
    _done: set[Path] = field(default_factory=set)
    _open: list[Path] = field(default_factory=list)
    _tokens: int = 0

    def add(self, text: str, file: str, path: Path | None = None) -> None:
        if len(text) > limits.FILE_BYTES:
            raise InputError(f"a file has at most {limits.FILE_BYTES:,} characters", Place(file, 1, 1))
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self._tokens += tokens(text)
        if self._tokens > limits.TOKENS:
            cause = f"a statement has at most {limits.TOKENS:,} names, numbers and signs"
            raise InputError(cause, Place(file, 1, 1))
        lines = parse(text, file)
        self._open.append(path.resolve() if path else Path())
        for line in {line.name: line for line in lines if line.keyword == "use"}.values():
            self._use(line, path.parent if path else Path())
        self._done.add(self._open.pop())
        lines = [line for line in lines if line.keyword != "use"]
        end = next((n for n, line in enumerate(lines) if line.keyword == "lemmas"), len(lines))
        for line in lines[end + 1 :]:
            if line.keyword not in ("let", "claim"):
                raise InputError("only `let` and `claim` lines may follow `lemmas`", line.place)
        self.layers.append(lines[:end])
        self.lemmas.append(lines[end + 1 :])

    def _use(self, line: Line, folder: Path) -> None:
        if not self.may_use:
            raise InputError("this statement must stand alone, and cannot `use` a file", line.place)
        path = find(line.name.replace("\\", "/"), folder)
        if path is None:
            cause = f"no file `{printable(line.name)}` beside this one or among the bundled statements"
            raise InputError(f"{cause}; `use` takes in only `.thm` files", line.place)
        if path.resolve() in self._open:
            raise InputError(f"`use` goes in a circle: {path.name} is already being read", line.place)
        if path.resolve() in self._done:
            return
        if len(self._done) + len(self._open) >= limits.USED_FILES:
            raise InputError(f"a statement uses at most {limits.USED_FILES} files", line.place)
        self.add(read(path, line.place), str(path), path)

    def with_lemmas(self) -> Source:
        """With the lemmas as a last layer. Their names give way to those of the other lines."""
        lines = [line for layer in self.layers for line in layer]
        taken = {line.name for line in lines} | {index.name for line in lines for index in line.indices}
        names: dict[str, str] = {}
        for line in (line for layer in self.lemmas for line in layer if line.name not in names):
            name = line.name
            while name in taken or name in names.values():
                name += "_"
            names[line.name] = name

        def renamed(tree: Expr) -> Expr:
            return transform(tree, lambda part: replace(part, name=defined.get(part.name, part.name)))

        defined = {
            line.name: names[line.name] for layer in self.lemmas for line in layer if line.keyword == "let"
        }
        lemmas = [
            [replace(line, name=names[line.name], body=renamed(line.body)) for line in layer]
            for layer in self.lemmas
        ]
        return Source([*self.layers, *filter(None, lemmas)])

    def title(self) -> str:
        """A file with no title of its own is no longer the statement that an inherited title names."""
        titles = [(line.name, layer) for layer in self.layers for line in layer if line.keyword == "title"]
        if not titles:
            return ""
        title, layer = titles[-1]
        return printable(title if layer is self.layers[-1] else f"Based on: {title}")

    def effort(self) -> float:
        """What the last file asks for. Like `expect`, it is not passed on."""
        return next((float(line.body.value) for line in self.layers[-1] if line.keyword == "effort"), 1.0)

    def choice(self) -> str:
        """Like `noise`, it is passed on, and a later file may replace it."""
        for layer in reversed(self.layers):
            lines = [line for line in layer if line.keyword == "choose"]
            if len({line.name for line in lines}) > 1:
                raise InputError("a file can `choose` only one way", lines[-1].place)
            if lines:
                return lines[0].name
        return ""

    def assertions(self) -> dict[str, Line]:
        """Hypotheses and claims by name. One that replaces another takes its place in the order."""
        found: dict[str, Line] = {}
        for layer in with_labels(self.layers):
            own: set[str] = set()
            for line in layer:
                if line.keyword == "drop":
                    if line.name not in found or line.name in own:
                        hint = suggestion(line.name, sorted(set(found) - own))
                        raise InputError(f"`use` took in nothing called `{line.name}`{hint}", line.place)
                    del found[line.name]
                elif line.keyword in ("assume", "claim"):
                    if line.name in own:
                        raise InputError(
                            f"the name `{line.name}` is taken, at {found[line.name].place}", line.place
                        )
                    own.add(line.name)
                    found[line.name] = line
        return found

    def notes(self, claims: list[str]) -> dict[str, dict[str, str]]:
        """What the last file says of each claim, by topic."""
        found: dict[str, dict[str, str]] = {}
        for line in self._about_claims("note", claims):
            (topic,) = line.indices
            if topic.name not in TOPICS:
                raise InputError(f"a note's topic is one of {', '.join(TOPICS)}", topic.place)
            said = found.setdefault(line.name, {})
            said[topic.name] = f"{said.get(topic.name, '')} {printable(line.body.name)}".strip()
        return found

    def _about_claims(self, keyword: str, claims: list[str]) -> Iterator[Line]:
        for line in with_labels(self.layers)[-1]:
            if line.keyword == keyword and line.name not in claims:
                raise InputError(
                    f"no claim is called `{line.name}`{suggestion(line.name, claims)}", line.place
                )
            if line.keyword == keyword:
                yield line

    def expected(self, claims: list[str]) -> dict[str, str]:
        """The verdicts that the last file expects."""
        found: dict[str, str] = {}
        for line in self._about_claims("expect", claims):
            if line.body.name not in VERDICTS:
                raise InputError(f"a verdict is one of {', '.join(VERDICTS)}", line.body.place)
            if found.setdefault(line.name, line.body.name) != line.body.name:
                raise InputError(f"two verdicts are expected of `{line.name}`", line.place)
        return found
