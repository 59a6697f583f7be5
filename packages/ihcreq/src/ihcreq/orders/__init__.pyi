from .book import OrderBook
from .intake import DECIDED, ENDED, Facts, Intake, Judgement, Location, Scan, ScanState
from .ledger import Event, Ledger, LedgerError, storable
from .listings import ListedBlock, ListedCase, Listings
from .outputs.fhir import Fhir
from .outputs.files import FileDrop, Worklist
from .outputs.interface import Output, Place
from .outputs.kinds import AnyOutput
from .outputs.mllp import Mllp
from .policy import Limits, Panel, Policy, Settings, Text
from .reconcile import CaseFacts
from .records import Check, Draft, Finding, Identity, Message, Mode, Objection, Order, Reply, State, iso_time

__all__ = [
    "DECIDED",
    "ENDED",
    "AnyOutput",
    "CaseFacts",
    "Check",
    "Draft",
    "Event",
    "Facts",
    "Fhir",
    "FileDrop",
    "Finding",
    "Identity",
    "Intake",
    "Judgement",
    "Ledger",
    "LedgerError",
    "Limits",
    "ListedBlock",
    "ListedCase",
    "Listings",
    "Location",
    "Message",
    "Mllp",
    "Mode",
    "Objection",
    "Order",
    "OrderBook",
    "Output",
    "Panel",
    "Place",
    "Policy",
    "Reply",
    "Scan",
    "ScanState",
    "Settings",
    "State",
    "Text",
    "Worklist",
    "iso_time",
    "storable",
]
