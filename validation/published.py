"""Published experiments, in sim, with the papers' parameters where they give them."""

from collections.abc import Iterator

from validation import published_dcqcn, published_meta, published_microsoft
from validation.common import Row

CASES = (*published_dcqcn.CASES, *published_microsoft.CASES, *published_meta.CASES)


def rows() -> Iterator[Row]:
    for case in CASES:
        yield from case()
