"""The captioner of CIDA (Xu et al. 2021)."""
