"""What all the channels of a multiplex share."""

from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf

from stbfilter.engine.ring import Ring
from stbfilter.ts.monitor import Monitor
from stbfilter.ts.tables import Tables


class Delivery(Enum):
    """How a multiplex comes."""

    FILE = auto()
    """As fast as it is read, and with no clock but its own."""
    DATAGRAMS = auto()
    """As it airs. What does not come in time is lost."""
    CONNECTION = auto()
    """Live, but it may come late, in bursts, or again."""


@dataclass(slots=True)
class Reception:
    """Its multiplex writes it, and the channels read it. Times are by a monotonic clock."""

    delivery: Delivery
    ring: Ring
    tables: Tables = field(default_factory=Tables)
    monitor: Monitor = field(default_factory=Monitor)
    now_s: float = 0.0
    """The time of this round."""
    wall_offset_s: float = 0.0
    """Added to that clock, gives UTC."""
    first_packet_s: float = inf
    bytes_s: float = -inf
    packets_s: float = -inf
    pause_s: float = 0.0
    """How long the protocol itself may pause between deliveries."""
    is_connected: bool = True
    is_held: bool = False
    """Packets have come, and wait until it is known whether they are new."""
    is_over: bool = False
