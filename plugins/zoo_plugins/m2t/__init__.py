"""M2T: Meshed-Memory Transformer (Cornia et al. 2020)."""
