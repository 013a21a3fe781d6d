"""The tables that say how a switch routes."""

from rocelab.nos.sonic.interfaces import INTERFACE_TABLES
from rocelab.nos.sonic.routing_source import FRR_TABLES

ROUTING_TABLES = (*INTERFACE_TABLES, *FRR_TABLES)
