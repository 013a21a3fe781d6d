# The C types of the engine. native.pyi says the same to mypy; change both together.
from libc.string cimport memcmp, memcpy, memset
from libcpp.deque cimport deque
from libcpp.map cimport map as ordered_map
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

ctypedef long long i64
ctypedef unsigned long long u64
ctypedef bint flag
ctypedef void* Ref
ctypedef unsigned char* Octets
ctypedef const char* Chars
ctypedef string Buffer
ctypedef i64[8] Ints8
ctypedef i64[64] Ints64
ctypedef Ref[8] Refs8
ctypedef vector[i64] Ints
ctypedef vector[Ref] Refs
ctypedef unordered_map[i64, i64] IntMap
ctypedef ordered_map[i64, i64] SortedIntMap
ctypedef pair[i64, i64] IntPair
ctypedef priority_queue[IntPair] PairHeap

cdef extern from *:
    """
    #define ROCELAB_NEVER (1LL << 62)
    """
    const i64 NEVER "ROCELAB_NEVER"

cdef extern from "<sys/socket.h>":
    cdef struct sockaddr:
        pass
    ctypedef unsigned int socklen_t
    int MSG_DONTWAIT
    ssize_t sendto(int, const void*, size_t, int, const sockaddr*, socklen_t)
    ssize_t recvfrom(int, void*, size_t, int, sockaddr*, socklen_t*)

ctypedef sockaddr* Address

cdef enum:  # packet kinds
    DATA, ACK, NAK, CNP, PAUSE, FOREIGN

cdef enum:  # ECN codepoints
    NOT_ECT = 0
    ECT0 = 2
    CE = 3

cdef enum:  # drop reasons, in the order of records.DROP_REASONS
    HEADROOM_FULL, INGRESS_LIMIT, EGRESS_LIMIT, BUFFER_FULL, WRED, WATCHDOG, NO_ROUTE, TTL_EXPIRED, MTU, LINK_DOWN, WIRE

cdef enum:  # what an event asks of its actor
    ARRIVE, WAKE, PIPELINE, OBEY_PAUSE, EXPIRE, DRAIN, PACE

cdef enum:
    FCS_BYTES = 4
    ETHERNET_BYTES = 18  # header and FCS
    PAUSE_BYTES = 64
    MAX_QUANTA = 65535
    PSN_MASK = 0xFFFFFF
    ROCE_PORT = 4791
    TO_CPU = -1

cdef cppclass PacketData:
    PacketData* next
    int kind
    int flow
    int length_bytes
    int cell_bytes
    int dscp
    int ecn
    int ttl
    int via
    int in_port
    int psn
    int opcode
    int payload_bytes
    int message
    int causes[8]
    int vector
    int protocol
    unsigned int ports
    bint ack_request
    bint altered
    i64 source_ip
    i64 target_ip
    Ref group
    Ref sent_by
    Ref credits
    unsigned short quanta[8]
    string frame

ctypedef PacketData* Packet
ctypedef deque[PacketData] PacketStore

cdef struct Fifo:
    Packet head
    Packet tail

ctypedef Fifo* FifoRef

cdef struct EventData:
    i64 time_ps
    i64 order
    i64 delay_ps
    EventData* next
    Ref actor
    Packet packet
    int code

ctypedef EventData* Event
ctypedef deque[EventData] EventStore
ctypedef vector[Event] Events

cdef struct Exit:
    i64 group
    i64 queued_bytes

cdef struct Message:
    i64 first
    i64 end
    i64 size_bytes
    i64 op

ctypedef vector[Message] Messages

cdef struct Op:
    i64 flow
    i64 amount
    i64 waits
    i64 first_edge
    i64 start_ps
    i64 end_ps

cdef struct Edge:
    i64 op
    i64 next
    bint on_delivery

ctypedef vector[Op] Ops
ctypedef vector[Edge] Edges
