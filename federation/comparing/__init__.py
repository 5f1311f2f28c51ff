"""One dataset, dealt to simulated sites, to compare siloed, federated and pooled training."""
