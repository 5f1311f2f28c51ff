"""What one site computes from its own dataset, and the arithmetic on the sums over sites."""
