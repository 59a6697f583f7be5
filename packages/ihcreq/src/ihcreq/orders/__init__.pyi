from .book import OrderBook
from .ledger import Ledger
from .outputs.fhir import Fhir
from .outputs.files import FileDrop, Worklist
from .outputs.interface import Output, Place
from .outputs.kinds import AnyOutput
from .outputs.mllp import Mllp
from .policy import Limits, Panel, Policy, Settings, Text
from .records import Draft, Finding, Identity, Message, Objection, Order, Reply, State

__all__ = [
    "AnyOutput",
    "Draft",
    "Fhir",
    "FileDrop",
    "Finding",
    "Identity",
    "Ledger",
    "Limits",
    "Message",
    "Mllp",
    "Objection",
    "Order",
    "OrderBook",
    "Output",
    "Panel",
    "Place",
    "Policy",
    "Reply",
    "Settings",
    "State",
    "Text",
    "Worklist",
]
