"""Run code in a fresh interpreter."""

import subprocess
import sys
import textwrap


def run_script(code, *arguments):
    """Require the script to succeed, and return its standard output and standard error."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout, result.stderr
