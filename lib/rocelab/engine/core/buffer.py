"""Shared-buffer accounting. A packet is charged twice: to its ingress group and to its egress queue."""

import cython

from rocelab.engine.settings import AccountSettings

if not cython.compiled:
    from .native import NEVER, flag, i64


@cython.final
@cython.cclass
class Pool:
    shared_bytes: i64
    used_bytes: i64
    peak_bytes: i64
    headroom_bytes: i64  # 0: each group's headroom is its own
    headroom_used_bytes: i64
    peak_headroom_bytes: i64


@cython.final
@cython.cclass
class Account:
    """Fills its reserved bytes first, then the pool up to its limit, then headroom; drains in reverse."""

    pool: Pool
    reserved_bytes: i64
    dynamic: flag
    alpha_exponent: i64
    static_limit_bytes: i64
    used_bytes: i64  # without headroom
    peak_bytes: i64
    headroom_bytes: i64
    headroom_used_bytes: i64
    peak_headroom_bytes: i64

    @cython.cfunc
    def configure(self, settings: AccountSettings | None, pools: dict[str, Pool]) -> None:
        """Join a pool, bringing along what is held. The caller has zeroed the pools' use."""
        if settings is None:
            settings = AccountSettings(pool="")
        self.pool = pools[settings.pool]
        self.reserved_bytes = settings.reserved_bytes
        self.dynamic = settings.alpha_exponent is not None
        self.alpha_exponent = settings.alpha_exponent or 0
        self.static_limit_bytes = settings.static_limit_bytes or NEVER >> 1
        self.headroom_bytes = settings.headroom_bytes
        self.pool.used_bytes += self.share_of(self.used_bytes)
        self.pool.headroom_used_bytes += self.headroom_used_bytes

    @cython.cfunc
    @cython.inline
    def share_of(self, used_bytes: i64) -> i64:
        return max(used_bytes - self.reserved_bytes, 0)

    @cython.cfunc
    @cython.inline
    def limit_bytes(self) -> i64:
        if not self.dynamic:
            return self.static_limit_bytes
        free_bytes: i64 = max(self.pool.shared_bytes - self.pool.used_bytes, 0)
        if self.alpha_exponent < 0:
            return free_bytes >> -self.alpha_exponent
        return free_bytes << self.alpha_exponent

    @cython.cfunc
    def fits(self, size_bytes: i64) -> flag:
        share_bytes: i64 = self.share_of(self.used_bytes + size_bytes)
        if share_bytes == 0:
            return True
        growth_bytes: i64 = share_bytes - self.share_of(self.used_bytes)
        return share_bytes <= self.limit_bytes() and self.pool.used_bytes + growth_bytes <= self.pool.shared_bytes

    @cython.cfunc
    def charge(self, size_bytes: i64) -> None:
        self.pool.used_bytes += self.share_of(self.used_bytes + size_bytes) - self.share_of(self.used_bytes)
        self.pool.peak_bytes = max(self.pool.peak_bytes, self.pool.used_bytes)
        self.used_bytes += size_bytes
        self.peak_bytes = max(self.peak_bytes, self.used_bytes)

    @cython.cfunc
    def fits_headroom(self, size_bytes: i64) -> flag:
        if self.pool.headroom_bytes and self.pool.headroom_used_bytes + size_bytes > self.pool.headroom_bytes:
            return False
        return self.headroom_used_bytes + size_bytes <= self.headroom_bytes

    @cython.cfunc
    def charge_headroom(self, size_bytes: i64) -> None:
        self.headroom_used_bytes += size_bytes
        self.peak_headroom_bytes = max(self.peak_headroom_bytes, self.headroom_used_bytes)
        self.pool.headroom_used_bytes += size_bytes
        self.pool.peak_headroom_bytes = max(self.pool.peak_headroom_bytes, self.pool.headroom_used_bytes)

    @cython.cfunc
    def clear_peaks(self) -> None:
        self.peak_bytes = self.used_bytes
        self.peak_headroom_bytes = self.headroom_used_bytes
        self.pool.peak_bytes = self.pool.used_bytes
        self.pool.peak_headroom_bytes = self.pool.headroom_used_bytes

    @cython.cfunc
    def release(self, size_bytes: i64) -> None:
        from_headroom_bytes: i64 = min(size_bytes, self.headroom_used_bytes)
        self.headroom_used_bytes -= from_headroom_bytes
        self.pool.headroom_used_bytes -= from_headroom_bytes
        left_bytes: i64 = self.used_bytes - (size_bytes - from_headroom_bytes)
        self.pool.used_bytes -= self.share_of(self.used_bytes) - self.share_of(left_bytes)
        self.used_bytes = left_bytes
