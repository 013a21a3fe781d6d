# What native.pxd declares, for mypy; change both together.
from collections.abc import Iterator
from typing import Any, Generic, TypeAlias, TypeVar

_T = TypeVar("_T")

i64: TypeAlias = int
u64: TypeAlias = int
socklen_t: TypeAlias = int
flag: TypeAlias = bool
Ints8: TypeAlias = list[int]
Octets64: TypeAlias = list[int]
Octets16: TypeAlias = list[int]
i32: TypeAlias = int
Nothing: TypeAlias = None
RefArray: TypeAlias = list[Ref]
Anywhere: TypeAlias = object
Refs8: TypeAlias = list[Ref]

NEVER: int
MSG_DONTWAIT: int
DATA: int
ACK: int
NAK: int
CNP: int
PAUSE: int
FOREIGN: int
NOT_ECT: int
ECT0: int
CE: int
HEADROOM_FULL: int
INGRESS_LIMIT: int
EGRESS_LIMIT: int
BUFFER_FULL: int
WRED: int
WATCHDOG: int
NO_ROUTE: int
TTL_EXPIRED: int
MTU: int
LINK_DOWN: int
WIRE: int
ARRIVE: int
WAKE: int
PIPELINE: int
OBEY_PAUSE: int
EXPIRE: int
DRAIN: int
PACE: int
MALFORMED: int
ACL: int
ECT1: int
MIN_FRAME_BYTES: int
IPV6_EXTRA_BYTES: int
TAG_BYTES: int
VXLAN_BYTES: int
VXLAN_PORT: int
TCP: int
UDP: int
WHEEL_BUCKETS: int
LOOKAHEAD: int
LOOKAHEAD_BUCKETS: int
CHUNK_EVENTS: int
FCS_BYTES: int
ETHERNET_BYTES: int
PAUSE_BYTES: int
MAX_QUANTA: int
PSN_MASK: int
ROCE_PORT: int
TO_CPU: int

class Ref: ...
class Address: ...

class Chars:
    def __getitem__(self, span: slice) -> bytes: ...

class Octets:
    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...
    def __add__(self, offset: int) -> Octets: ...

class Buffer:
    def assign(self, data: Chars, size: int) -> None: ...
    def clear(self) -> None: ...
    def data(self) -> Chars: ...
    def empty(self) -> bool: ...
    def resize(self, size: int) -> None: ...
    def size(self) -> int: ...

class _Vector(Generic[_T]):
    def __getitem__(self, index: int) -> _T: ...
    def __setitem__(self, index: int, value: _T) -> None: ...
    def __iter__(self) -> Iterator[_T]: ...
    def begin(self) -> int: ...
    def end(self) -> int: ...
    def erase(self, first: int, end: int) -> None: ...
    def data(self) -> Any: ...
    def capacity(self) -> int: ...
    def reserve(self, size: int) -> None: ...
    def back(self) -> _T: ...
    def clear(self) -> None: ...
    def empty(self) -> bool: ...
    def pop_back(self) -> None: ...
    def push_back(self, value: _T) -> None: ...
    def resize(self, size: int) -> None: ...
    def size(self) -> int: ...

class IntPair:
    first: int
    second: int

class IntMap:
    def __getitem__(self, key: int) -> int: ...
    def __setitem__(self, key: int, value: int) -> None: ...
    def __iter__(self) -> Iterator[IntPair]: ...
    def clear(self) -> None: ...
    def count(self, key: int) -> int: ...
    def empty(self) -> bool: ...
    def erase(self, key: int) -> None: ...

SortedIntMap: TypeAlias = IntMap

class WideKey:
    first: int
    second: IntPair

class WideMap:
    def __getitem__(self, key: WideKey) -> int: ...
    def __setitem__(self, key: WideKey, value: int) -> None: ...
    def clear(self) -> None: ...
    def count(self, key: WideKey) -> int: ...

class PairHeap:
    def empty(self) -> bool: ...
    def pop(self) -> None: ...
    def push(self, value: IntPair) -> None: ...
    def top(self) -> IntPair: ...

class Hop:
    next: Hop
    ingress: Ref
    group: Ref
    queue: Ref
    egress: Ref
    epoch: int
    dscp_in: int
    dscp_out: int

class PauseData:
    vector: int
    causes: list[int]
    quanta: list[int]

class IpData:
    source_high: int
    target_high: int
    source_ip: int
    target_ip: int
    ports: int
    vni: int
    version: int
    protocol: int
    dscp: int
    ecn: int
    ttl: int

class Rest:
    pause: PauseData
    ip: IpData

class Packet:
    next: Packet
    hop: Hop
    kind: int
    flow: int
    length_bytes: int
    cell_bytes: int
    dscp: int
    ecn: int
    ttl: int
    via: int
    in_port: int
    psn: int
    opcode: int
    payload_bytes: int
    message: int
    credit_blocks: int
    version: int
    vlan: int
    pcp: int
    wrapping_bytes: int
    protocol: int
    ports: int
    ack_request: bool
    altered: bool
    source_ip: int
    target_ip: int
    group: Ref
    sent_by: Ref
    credits: Ref
    frame: Buffer
    rest: Rest

class Fifo:
    head: Packet
    tail: Packet

PacketData: TypeAlias = Packet
FifoRef: TypeAlias = Fifo

class Event:
    def __init__(self, time_ps: int, actor: Ref, packet: Packet, code: int) -> None: ...
    # These three through a pointer.
    def __getitem__(self, index: int) -> Event: ...
    def __setitem__(self, index: int, value: Event) -> None: ...
    def __add__(self, offset: int) -> Event: ...
    time_ps: int
    actor: Ref
    packet: Packet
    code: int

class Waiting:
    event: Event
    order: int

class Chunk:
    next: Chunk
    events: list[Event]

class Bucket:
    head: Chunk
    tail: Chunk
    room: int

class Pool:
    shared_bytes: int
    used_bytes: int
    peak_bytes: int
    headroom_bytes: int
    headroom_used_bytes: int
    peak_headroom_bytes: int

class Account:
    pool: Pool
    used_bytes: int
    peak_bytes: int
    reserved_bytes: int
    static_limit_bytes: int
    headroom_used_bytes: int
    alpha_exponent: int
    dynamic: bool
    headroom_bytes: int
    peak_headroom_bytes: int

class Holding:
    def __init__(self, queue: int, size_bytes: int) -> None: ...
    queue: int
    size_bytes: int

class Wred:
    marks: bool
    drops: bool
    max_percent: int
    min_bytes: int
    max_bytes: int

class Scheduler:
    strict_mask: int
    by_packet_mask: int
    turn: int
    credit_bytes: list[int]
    weights: list[int]

class Message:
    def __init__(self, first: int, end: int, size_bytes: int, op: int) -> None: ...
    first: int
    end: int
    size_bytes: int
    op: int

class Op:
    def __init__(self, flow: int, amount: int, waits: int, first_edge: int, start_ps: int, end_ps: int) -> None: ...
    flow: int
    amount: int
    waits: int
    first_edge: int
    start_ps: int
    end_ps: int

class Meter:
    per_second: int
    burst_ps: int
    full_ps: int
    remainder: int
    by_packet: bool

class IpAddress:
    def __init__(self, version: int, high: int, low: int) -> None: ...
    version: int
    high: int
    low: int

class Prefix:
    def __init__(self, address: IpAddress, mask: IpAddress) -> None: ...
    address: IpAddress
    mask: IpAddress

class Rule:
    source: Prefix
    target: Prefix
    version: int
    protocol: int
    vlan: int
    dscp: int
    dscp_mask: int
    ports: list[int]
    next_acl: int
    needs_ports: bool
    drops: bool

class NextHop:
    def __init__(self, port: int, vlan: int, vni: int, source_ip: int, target_ip: int) -> None: ...
    port: int
    vlan: int
    vni: int
    source_ip: int
    target_ip: int

class Exit:
    def __init__(self, group: int, queued_bytes: int) -> None: ...
    group: int
    queued_bytes: int

class Edge:
    def __init__(self, op: int, next: int, on_delivery: bool) -> None: ...
    op: int
    next: int
    on_delivery: bool

Ints: TypeAlias = _Vector[int]
Refs: TypeAlias = _Vector[Ref]
Events: TypeAlias = _Vector[Event]
Waitings: TypeAlias = _Vector[Waiting]
Buckets: TypeAlias = _Vector[Bucket]
Words: TypeAlias = _Vector[int]
Holdings: TypeAlias = _Vector[Holding]
ChunkStore: TypeAlias = _Vector[Any]
PoolStore: TypeAlias = _Vector[Any]
HopStore: TypeAlias = _Vector[Any]
EventRef: TypeAlias = Event
BucketRef: TypeAlias = Bucket
AccountRef: TypeAlias = Account
WredRef: TypeAlias = Wred
SchedulerRef: TypeAlias = Scheduler
PacketStore: TypeAlias = _Vector[Any]
Messages: TypeAlias = _Vector[Message]
Ops: TypeAlias = _Vector[Op]
Edges: TypeAlias = _Vector[Edge]
BufferRef: TypeAlias = Buffer
MeterRef: TypeAlias = Meter
Meters8: TypeAlias = list[Meter]
IpAddresses: TypeAlias = _Vector[IpAddress]
RuleRef: TypeAlias = Rule
Rules: TypeAlias = _Vector[Rule]
NextHopRef: TypeAlias = NextHop
NextHops: TypeAlias = _Vector[NextHop]

def ask_for_huge_pages(start: object, size: int) -> None: ...
def raise_kept_error() -> int: ...
def prefetch(address: object) -> None: ...
def trailing_zeros(word: int) -> int: ...
def leading_zeros(word: int) -> int: ...
def stable_sort(first: int, end: int, precedes: object) -> None: ...
def memcmp(left: object, right: object, size: int) -> int: ...
def memcpy(target: object, source: object, size: int) -> None: ...
def memset(target: object, value: int, size: int) -> None: ...
def sendto(fd: int, data: object, size: int, flags: int, address: Address, address_size: int) -> int: ...
def recvfrom(fd: int, data: object, size: int, flags: int, address: Address, address_size: object) -> int: ...
