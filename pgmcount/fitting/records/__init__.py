"""`Fit.estimates`: a record for each fitted number, with its label and its standard error."""
