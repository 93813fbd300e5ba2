"""What every result has in common: it prints as its command does, and gives its JSON."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from pgmcount.support.files import PathLike


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as the command's JSON."""

    def _render(self, format: str) -> str:
        from pgmcount import report

        return report.render(self, format)

    def __str__(self) -> str:
        return self._render("text")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._render("html")

    def _repr_markdown_(self) -> str:
        return self._render("markdown")

    def _plot(self, path: PathLike) -> None:
        from pgmcount import report

        report.plot(self, path)
