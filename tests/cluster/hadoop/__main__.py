"""Lets the shell scripts run commands.py without a PYTHONPATH, which their children would get."""

import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[2])

from cluster.hadoop.commands import main  # noqa: E402

sys.exit(main(*sys.argv[1:]))
