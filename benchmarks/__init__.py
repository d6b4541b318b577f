"""Benchmarks of `bayes_estimators`. Run ``python -m benchmarks --help`` from the repository."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


class Unavailable(Exception):
    """A measurement can't be made here: its peer or the peer's model is missing."""


def output_directory() -> Path:
    """The folder for raw results and compiled programs, which git ignores."""
    directory = REPOSITORY / ".benchmarks"
    directory.mkdir(exist_ok=True)
    (directory / ".gitignore").write_text("*\n")
    return directory
