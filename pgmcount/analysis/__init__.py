"""`analyse` and `compare`, which gather counts, budgets and forecasts into results."""
