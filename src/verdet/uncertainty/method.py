"""``Method``: which intervals are wanted."""

from __future__ import annotations

from typing import NamedTuple

from verdet.options import Options


class Method(NamedTuple):
    name: str = "auto"
    confidence: float = 0.95
    replicates: int = 1000
    seed: int = 0

    @staticmethod
    def of(options: Options) -> Method:
        return Method(options.interval, options.confidence, options.replicates, options.seed)

    @property
    def is_bootstrap(self) -> bool:
        return self.name == "bootstrap"

    @property
    def assumes_independence(self) -> bool:
        return self.name in ("exact", "poisson")
