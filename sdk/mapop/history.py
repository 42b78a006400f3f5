"""What an agent is shown of the debate so far: text, a digest, a summary, or pages."""

from mapop_tools.history.base import Hearing, History, View
from mapop_tools.history.debate_ocr import DebateOCR, page_tokens
from mapop_tools.history.digest import Digest
from mapop_tools.history.ledger import ledger
from mapop_tools.history.ocr.adapter_file import AdapterInfo, adapter_info
from mapop_tools.history.ocr.training import train_adapter
from mapop_tools.history.optical import Optical
from mapop_tools.history.pages.check import HistoryCheck, LayoutCheck, check_history
from mapop_tools.history.pages.layout import TILE, Layout, Page, paginate
from mapop_tools.history.pages.reading import read_back
from mapop_tools.history.pages.render import render
from mapop_tools.history.summary import Summary
from mapop_tools.history.text import full, last_round, quoted

__all__ = [
    "TILE",
    "AdapterInfo",
    "DebateOCR",
    "Digest",
    "Hearing",
    "History",
    "HistoryCheck",
    "Layout",
    "LayoutCheck",
    "Optical",
    "Page",
    "Summary",
    "View",
    "adapter_info",
    "check_history",
    "full",
    "last_round",
    "ledger",
    "page_tokens",
    "paginate",
    "quoted",
    "read_back",
    "render",
    "train_adapter",
]
