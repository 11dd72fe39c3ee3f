"""The loops in C, which only a component has. Elsewhere `native` is None."""

from __future__ import annotations

import sys
from typing import Any

native: Any = sys.modules.get("_mrhost_native")
