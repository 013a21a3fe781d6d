"""The config format: the intent from which each switch's tables and each NIC's settings follow.

The defaults here are those of configs/lossless.yml.
"""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rocelab import units
from rocelab.engine.settings import DcqcnSettings
from rocelab.sonic.chips import CHIPS
from rocelab.spec.fields import (
    FORMAT,
    BufferBytes,
    CablePs,
    DelayPs,
    Dscp,
    Format,
    Listed,
    Model,
    Priority,
    Switchable,
    TimePs,
    bounded,
    from_text,
    is_off,
    one_of,
)


def _whole_ms(text: str) -> int:
    time_ms, rest = divmod(units.parse_ps(text), units.PS_PER_MS)
    if rest:
        raise ValueError(f"SONiC takes whole milliseconds here, not {text}")
    return time_ms


def _share(text: str) -> int | None:
    if text.lower() == "strict":
        return None
    weight = text.removesuffix("%").strip()
    if not (weight.isdecimal() and len(weight) <= 3 and 1 <= int(weight) <= 100):
        raise ValueError(f"expected a DWRR weight from 1 to 100, or strict, not {text!r}")
    return int(weight)


def _unless(word: str) -> BeforeValidator:
    return BeforeValidator(lambda value: None if isinstance(value, str) and value.lower() == word else value)


Priorities = Annotated[tuple[Priority, ...], Listed]
Shares = dict[Priority, Annotated[int | None, from_text(_share)]]
"""By queue: a DWRR weight, or None for strict."""
AlphaExponent = Annotated[int, from_text(units.parse_alpha_exponent)]


class ChipSpec(Model):
    cell_bytes: Annotated[int, bounded(units.parse_bytes, "1", "4096")] | None = Field(None, alias="cell")
    buffer_bytes: Annotated[int, bounded(units.parse_bytes, "64KB", "64GB")] | None = Field(None, alias="buffer")
    latency_ps: DelayPs | None = Field(None, alias="latency")
    pause_reaction_ps: DelayPs | None = Field(None, alias="pause_reaction")


class PfcSpec(Model):
    priorities: Priorities = (3,)


class BufferSpec(Model):
    alpha_exponent: AlphaExponent = Field(-4, alias="alpha")
    lossy_alpha_exponent: AlphaExponent = Field(-3, alias="lossy_alpha")
    headroom_bytes: Annotated[BufferBytes | None, _unless("auto")] = Field(None, alias="headroom")
    shared_headroom_bytes: Annotated[BufferBytes | None, Switchable] = Field(None, alias="shared_headroom")
    cable_ps: Annotated[CablePs | None, _unless("auto")] = Field(None, alias="cable")


class EcnSpec(Model):
    kmin_bytes: Annotated[int, bounded(units.parse_bytes, "1", "64GB")] = Field(400_000, alias="kmin")
    kmax_bytes: Annotated[int, bounded(units.parse_bytes, "1", "64GB")] = Field(1_600_000, alias="kmax")
    pmax_percent: Annotated[int, from_text(units.parse_percent)] = Field(20, alias="pmax")
    queues: Priorities = (3,)

    @model_validator(mode="after")
    def _ordered(self) -> EcnSpec:
        if self.kmin_bytes > self.kmax_bytes:
            kmin, kmax = units.show_bytes(self.kmin_bytes), units.show_bytes(self.kmax_bytes)
            raise ValueError(f"kmin ({kmin}) is above kmax ({kmax}); lower kmin or raise kmax")
        return self


class WatchdogSpec(Model):
    action: Annotated[str, one_of("drop", "forward", "alert")] = "drop"
    detection_ms: Annotated[int, bounded(_whole_ms, "100ms", "5s")] = Field(200, alias="detection")
    restoration_ms: Annotated[int, bounded(_whole_ms, "100ms", "60s")] = Field(200, alias="restoration")
    poll_ms: Annotated[int, bounded(_whole_ms, "100ms", "1s")] = Field(200, alias="poll")

    @model_validator(mode="after")
    def _polls_often_enough(self) -> WatchdogSpec:
        if self.poll_ms > min(self.detection_ms, self.restoration_ms):
            raise ValueError(f"poll ({self.poll_ms}ms) is longer than detection or restoration; shorten poll")
        return self


class SwitchSpec(Model):
    asic: Annotated[str, one_of(*CHIPS)] = "tomahawk3"
    chip: ChipSpec = ChipSpec()
    mtu_bytes: Annotated[int, bounded(units.parse_bytes, "576", "9216")] = Field(9100, alias="mtu")
    dscp: dict[Dscp, Priority] = Field(default_factory=lambda: {24: 3, 26: 3, 48: 6})
    pfc: Annotated[PfcSpec | None, Switchable] = PfcSpec()
    buffer: BufferSpec = BufferSpec()
    ecn: Annotated[EcnSpec | None, Switchable] = EcnSpec()
    ets: Shares = Field(default_factory=lambda: {0: 50, 3: 50, 6: None})
    watchdog: Annotated[WatchdogSpec | None, Switchable] = WatchdogSpec()

    @property
    def lossless(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.pfc.priorities))) if self.pfc else ()


def _knob(name: str, low: int, high: int) -> Any:
    return Field(getattr(DcqcnSettings, name), ge=low, le=high)


class NicSpec(Model):
    cc: Annotated[str, one_of("dcqcn", "none")] = "dcqcn"
    mtu_bytes: Annotated[int, bounded(units.parse_bytes, "256", "4096")] = Field(4096, alias="mtu")
    dscp: Dscp = 26
    dscp2prio: dict[Dscp, Priority] = Field(default_factory=dict)
    pfc: Annotated[PfcSpec | None, Switchable] = PfcSpec()  # left out, it follows the fabric's
    ets: Shares = Field(default_factory=lambda: {6: None})  # type: ignore[arg-type]
    ecn_capable: bool = True
    ack_every: Annotated[int, Field(ge=1, le=1024)] = 1
    timeout: Annotated[int, Field(ge=0, le=31)] = 20
    retry_count: Annotated[int, Field(ge=0, le=7)] = 7
    pause_reaction_ps: DelayPs | None = Field(None, alias="pause_reaction")
    rx_rate_mbps: Annotated[Annotated[int, bounded(units.parse_mbps, "0", "1600G")] | None, _unless("line")] = Field(
        None, alias="rx_rate"
    )
    rx_xoff_bytes: Annotated[int, bounded(units.parse_bytes, "16KB", "1GB")] = Field(131_072, alias="rx_xoff")

    dce_tcp_g: int = _knob("dce_tcp_g", 0, 1023)
    dce_tcp_rtt: int = _knob("dce_tcp_rtt", 1, 131_071)
    initial_alpha_value: int = _knob("initial_alpha_value", 0, 1023)
    rate_to_set_on_first_cnp: int = _knob("rate_to_set_on_first_cnp", 0, 1_600_000)
    rate_reduce_monitor_period: int = _knob("rate_reduce_monitor_period", 0, 10**9)
    rpg_gd: int = _knob("rpg_gd", 1, 15)
    rpg_min_dec_fac: int = _knob("rpg_min_dec_fac", 0, 100)
    rpg_min_rate: int = _knob("rpg_min_rate", 1, 1_600_000)
    rpg_max_rate: int = _knob("rpg_max_rate", 0, 1_600_000)
    rpg_time_reset: int = _knob("rpg_time_reset", 1, 131_071)
    rpg_byte_reset: int = _knob("rpg_byte_reset", 0, 2**31)
    rpg_threshold: int = _knob("rpg_threshold", 1, 31)
    rpg_ai_rate: int = _knob("rpg_ai_rate", 0, 1_600_000)
    rpg_hai_rate: int = _knob("rpg_hai_rate", 0, 1_600_000)
    clamp_tgt_rate: int = _knob("clamp_tgt_rate", 0, 1)
    clamp_tgt_rate_after_time_inc: int = _knob("clamp_tgt_rate_after_time_inc", 0, 1)
    min_time_between_cnps: int = _knob("min_time_between_cnps", 0, 4095)
    cnp_dscp: int = _knob("cnp_dscp", 0, 63)
    cnp_802p_prio: int = _knob("cnp_802p_prio", 0, 7)

    @field_validator("cc", mode="before")
    @classmethod
    def _off_is_none(cls, value: object) -> object:
        return "none" if is_off(value) else value

    @field_validator("mtu_bytes")
    @classmethod
    def _roce_mtu(cls, mtu_bytes: int) -> int:
        if mtu_bytes % 4:
            raise ValueError("must be a multiple of 4; RoCE's are 256, 512, 1024, 2048 and 4096")
        return mtu_bytes


class Config(SwitchSpec):
    format: Format = FORMAT
    description: str = ""
    nic: NicSpec = NicSpec()
    convergence_ps: TimePs = Field(50 * units.PS_PER_MS, alias="convergence")
    config_db: Annotated[str, from_text(str)] | None = None
    # Validated once merged with the settings above.
    switches: dict[str, dict[str, Any]] = Field(default_factory=dict)
    hosts: dict[str, dict[str, Any]] = Field(default_factory=dict)
