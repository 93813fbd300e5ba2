"""How results and networks show themselves in Python and in notebooks.

The `report` package does that work, and it stands above the packages that compute results. This is the only module
that imports upwards, and it does so when something is first shown.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

from pgmcount.support.files import PathLike


class Result(ABC):
    """The base of every result. It prints as its command does, and a notebook shows it with real tables."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain data.

        Returns
        -------
        dict
            What the command prints with ``--format json``.
        """

    def __str__(self) -> str:
        return self._render("text")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._render("html")

    def _repr_markdown_(self) -> str:
        return self._render("markdown")

    def _render(self, format: str) -> str:
        """Return the report in `format`: text, markdown, latex or html."""
        rendered: str = _report_package().render(self, format)
        return rendered

    @staticmethod
    def _check_plot(path: PathLike) -> None:
        """Raise a `PgmcountError` if nothing can be drawn into `path`. Call it before long work."""
        _report_package().check_plot(path)

    def _plot(self, path: PathLike) -> None:
        """Draw the result's curves into `path`, a .png, .svg or .pdf file."""
        _report_package().plot(self, path)


def notebook_diagram(net: object) -> str | None:
    """Draw the picture that a notebook shows for a network.

    Parameters
    ----------
    net
        The network.

    Returns
    -------
    str or None
        Its plate diagram as SVG. None if it is too large to show unasked, or the ``draw`` extra is not installed.
    """
    svg: str | None = _report_package().notebook_svg(net)
    return svg


def _report_package() -> ModuleType:
    from pgmcount import report

    return report
