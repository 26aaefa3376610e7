"""This repository's audit extensions: passes, gates, fixtures and hooks.

Every audit runs this file. `upkeep init --force --template=NAME` replaces it with an example: `rules`, `hooks` or
`fixtures`.
"""
