"""The command: options to calls."""

import gc
import sys
from typing import NoReturn

INTERRUPTED = 130


def main() -> NoReturn:
    # Importing makes many objects and no garbage, and collecting meanwhile costs a tenth of a short run.
    gc.set_threshold(100_000)
    try:
        from verdet.cli.run import run_and_exit
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    run_and_exit()
