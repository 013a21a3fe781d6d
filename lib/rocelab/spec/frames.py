"""A config's `frames` section: other frame sizes than RoCEv2's, to compare with simulators that have them."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from rocelab.engine.settings import FrameSizes
from rocelab.spec.fields import Model

_Bytes = Annotated[int, Field(ge=0, le=256)]
_FrameBytes = Annotated[int, Field(ge=20, le=256)]


class FramesSpec(Model):
    headers: _FrameBytes = FrameSizes.headers
    reth: _Bytes = FrameSizes.reth
    ack: _FrameBytes = FrameSizes.ack
    cnp: _FrameBytes = FrameSizes.cnp
    gap: _Bytes = FrameSizes.gap
