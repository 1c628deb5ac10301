"""Read files into validated data frames. Ambiguous input is an error."""
