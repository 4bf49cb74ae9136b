"""X-LAN: X-Linear Attention Network (Pan et al. 2020)."""
