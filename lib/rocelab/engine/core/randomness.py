"""Integer hashing, and the random streams made from it (SplitMix64)."""

import cython

if not cython.compiled:
    from .native import i64, u64

MIX_FIRST = cython.declare(u64, 0xBF58476D1CE4E5B9)
MIX_SECOND = cython.declare(u64, 0x94D049BB133111EB)
STREAM_STEP = cython.declare(u64, 0x9E3779B97F4A7C15)


@cython.cfunc
@cython.inline
def mix(value: u64) -> u64:
    value = (value ^ (value >> 30)) * MIX_FIRST
    value = (value ^ (value >> 27)) * MIX_SECOND
    return value ^ (value >> 31)


@cython.final
@cython.cclass
class Stream:
    state: u64

    def __init__(self, seed: u64) -> None:
        self.state = mix(seed)

    @cython.cfunc
    def below(self, bound: i64) -> i64:
        self.state += STREAM_STEP
        draw: i64 = mix(self.state) >> 1
        return draw % bound
