"""Soft attention (Xu et al. 2015), as in Zhang et al. 2021."""
