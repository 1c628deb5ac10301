"""Early-warning indicators: from a panel and a list of crises to a ranking by AUROC."""
