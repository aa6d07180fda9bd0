"""The stated limits on input. Past one of them the input is refused; docs/language.md lists them."""

FILE_BYTES = 1_000_000
USED_FILES = 100
# Names, numbers and signs, in a file and all that it uses.
TOKENS = 100_000
# Steps of resolving names, inferring kinds and following rules; each takes a few microseconds.
READING = 400_000
INDICES = 20
NESTING = 100
NUMBER_DIGITS = 10_000
PATTERN_OFFSET = 100
EFFORT = 100
DIGITS = 10_000
JOBS = 256

# Past one of these a method is stopped, and its result says so: seconds for a claim, and gigabytes for a process.
SECONDS = 120
MEMORY = 2.0
PATHS = 10**9

# Past one of these an instance is not evaluated, and its verdict is `open`.
RANGE = 1_000_000
DIMENSION = 1_000
STEPS = 100_000
RECURSION = 5_000
GRAPH_NODES = 1_500_000
# The order of the Gram matrix of a worst-case program.
GRAM_ORDER = 400
# The ends of a worst case meet if they differ by this share of it.
GAP = 1e-4
