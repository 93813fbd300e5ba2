"""Results as text. A result becomes a page of headings, lines and tables, and a page takes any format."""

from __future__ import annotations

import json
from importlib import import_module
from typing import Any

from pgmcount.report.page import Page
from pgmcount.results import Result
from pgmcount.support.files import PathLike

# The module with `page(result, **options)` for each kind of result, and the one with `render(page)` for each format.
_PAGES = {
    "Analysis": "analysis",
    "Comparison": "comparison",
    "EffectiveDimension": "effective",
    "Fit": "fitting",
    "Shrunk": "shrinking",
}
_FORMATS = {"text": "text", "markdown": "markdown", "latex": "latex", "html": "html"}


def page_of(result: Result, **options: Any) -> Page:
    page: Page = import_module(f"{__name__}.{_PAGES[type(result).__name__]}").page(result, **options)
    return page


def render(result: Result, format: str, **options: Any) -> str:
    if format == "json":
        return json.dumps(result.to_dict(), indent=2)
    return str(import_module(f"{__name__}.{_FORMATS[format]}").render(page_of(result, **options)))


def plot(result: Result, path: PathLike) -> None:
    from pgmcount.report import plots

    plots.save(import_module(f"{__name__}.{_PAGES[type(result).__name__]}").chart(result), path)
