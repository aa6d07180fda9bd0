"""The stated limits on input. Past one of them the input is refused; docs/language.md lists them."""

FILE_BYTES = 1_000_000
USED_FILES = 100
NESTING = 100
NUMBER_DIGITS = 10_000
PATTERN_OFFSET = 100
