"""The trusted core: only `rules` can make a `Theorem`, and only `claims` says what theorems establish."""
