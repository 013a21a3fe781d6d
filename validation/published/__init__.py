"""Published experiments, in sim, with the papers' parameters where they give them."""

from collections.abc import Iterator

from validation.common import Row
from validation.published import dcqcn, meta, microsoft

CASES = (*dcqcn.CASES, *microsoft.CASES, *meta.CASES)


def rows() -> Iterator[Row]:
    for case in CASES:
        yield from case()
