"""A line of the table that `compare` makes with data, and the choice among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pgmcount.fitting.result import Fit


@dataclass(frozen=True)
class ComparedFit:
    """One network of a `Comparison`, fitted to the data at one value of ``over``.

    Attributes
    ----------
    network : str
        The name that the network goes by in the comparison.
    set : mapping of str to int
        The symbol of ``over`` with its value. It is empty without ``over``, or if the network lacks that symbol.
    log_likelihood : float
        The highest log-likelihood that was found, in nats.
    parameters : int
        The number of free parameters.
    dimension : int or None
        The effective dimension. None where it is not needed, is slow and was not asked for, or cannot be found.
    aic, bic : float
        The information criteria, by ``parameters``.
    effective_bic : float or None
        The BIC by ``dimension``, where there is one.
    converged : bool
        Whether the best start converged.
    fit : Fit
        All that `fit` gives, the fitted network among it.
    """

    network: str
    set: Mapping[str, int]
    log_likelihood: float
    parameters: int
    dimension: int | None
    aic: float
    bic: float
    effective_bic: float | None
    converged: bool
    fit: Fit

    def to_dict(self) -> dict[str, Any]:
        """This part of the command's JSON."""
        return {
            "network": self.network,
            "set": dict(self.set),
            "log_likelihood": self.log_likelihood,
            "parameters": self.parameters,
            "dimension": self.dimension,
            "aic": self.aic,
            "bic": self.bic,
            "effective_bic": self.effective_bic,
            "converged": self.converged,
            "rows": self.fit.rows,
            "starts": self.fit.starts,
            "best_starts": self.fit.best_starts,
        }


def scored(name: str, settings: Mapping[str, int], fit: Fit) -> ComparedFit:
    """The line of a fit."""
    assert fit.aic is not None  # a network with infinitely many states has been refused
    assert fit.bic is not None
    return ComparedFit(
        network=name,
        set=settings,
        log_likelihood=fit.log_likelihood,
        parameters=fit.parameters,
        dimension=fit.dimension,
        aic=fit.aic,
        bic=fit.bic,
        effective_bic=fit.effective_bic,
        converged=fit.converged,
        fit=fit,
    )


def goes_by_dimension(fits: Sequence[ComparedFit]) -> bool:
    """Whether the effective BIC decides, which it does where all have one."""
    return all(compared.effective_bic is not None for compared in fits)


def deciding_scores(fits: Sequence[ComparedFit]) -> list[float]:
    """The BICs of which the lowest is the best."""
    if goes_by_dimension(fits):
        return [compared.effective_bic for compared in fits if compared.effective_bic is not None]
    return [compared.bic for compared in fits]
