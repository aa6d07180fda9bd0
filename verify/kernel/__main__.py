"""`python -m verify.kernel FILE.json` replays certificates, and exits with 0 only if they all hold."""

import sys
from pathlib import Path

from verify.errors import InputError
from verify.kernel.certificate import replay
from verify.streams import plain


def main(names: list[str]) -> int:
    if not names:
        print("usage: python -m verify.kernel FILE.json ...", file=sys.stderr)
    failures = 0
    for name in names:
        try:
            print(plain(f"{name}: {replay(Path(name).read_text(encoding='utf-8-sig')).sentence}"))
        except (OSError, UnicodeDecodeError, InputError) as error:
            print(plain(f"error: {name}: {getattr(error, 'strerror', None) or error}"), file=sys.stderr)
            failures += 1
    return 2 if failures or not names else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
