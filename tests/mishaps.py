"""Methods that go wrong. A worker process imports them from here."""

import os
import time


def fail(*arguments):
    return 1 // 0


def hang(*arguments):
    time.sleep(600)


def spin(*arguments):
    """One call into a C library, which holds the interpreter's lock throughout."""
    from flint import fmpz

    fmpz((2**521 - 1) * (2**607 - 1)).factor()


def swell(*arguments):
    held = []
    while True:
        held.append(b"x" * 10**7)
        time.sleep(0.005)


def die(*arguments):
    os._exit(9)


def chatter(*arguments):
    print("noise", flush=True)
    os.write(1, b"more noise")
    return "quiet"


def spend(units, effort):
    effort.spend(units)
    return "done"
