"""The standard errors of all of a fit's numbers: which have a closed form, and which get none.

`numerical` is imported only where it is used, since SciPy takes longer to load than most tables take to fit.
"""

from __future__ import annotations

from collections.abc import Sequence

from pgmcount.families.gaussian import Gaussian
from pgmcount.families.rows import RowFamily
from pgmcount.fitting.estimates import Estimates
from pgmcount.fitting.information import closed_forms
from pgmcount.fitting.information.errors import Errors, ErrorsByOwner, missing_for
from pgmcount.model.model import Model
from pgmcount.model.sets import ParameterSet


def errors_of_fit(model: Model, estimates: Estimates, sets: Sequence[ParameterSet]) -> ErrorsByOwner:
    """The errors of these estimated ``sets``, and of all the arrays that were estimated."""
    inferred = estimates.evidence.inferred
    errors: ErrorsByOwner = {}
    if inferred:
        from pgmcount.fitting.information import numerical

        errors |= numerical.of_inferred(model, estimates, inferred)
    for parameter_set in sets:
        if parameter_set.declared_prior:
            errors[parameter_set] = missing_for(parameter_set, "prior")
        elif estimates.sets[parameter_set].unbounded:
            errors[parameter_set] = missing_for(parameter_set, "separated")
        elif parameter_set not in errors:
            errors[parameter_set] = _of_observed_set(parameter_set, estimates)
    if estimates.arrays:
        from pgmcount.fitting.information import numerical

        errors |= numerical.of_arrays(model, estimates)
    return errors


def _of_observed_set(parameter_set: ParameterSet, estimates: Estimates) -> Errors:
    family, fitted = parameter_set.family, estimates.sets[parameter_set]
    if isinstance(family, RowFamily):
        return closed_forms.of_rows(fitted)
    if isinstance(family, Gaussian):
        return closed_forms.of_gaussian(family, fitted)
    from pgmcount.fitting.information import numerical

    return numerical.of_compact_set(parameter_set, estimates)
