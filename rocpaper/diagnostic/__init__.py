"""A diagnostic accuracy study: every analysis of the markers in a table."""
