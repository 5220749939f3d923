"""The command: options to calls."""

import gc
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Importing makes many objects and no garbage, and collecting meanwhile costs a tenth of a short run.
    gc.set_threshold(100_000)
    try:
        from verdet.cli.run import run_and_exit
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    run_and_exit()
