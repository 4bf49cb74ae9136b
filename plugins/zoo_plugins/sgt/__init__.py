"""SGT: Scene Graph-Guided Transformer (Lin et al. 2022)."""
