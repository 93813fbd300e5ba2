"""XMLBIF, the Bayesian Interchange Format in XML."""
