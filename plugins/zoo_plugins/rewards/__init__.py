"""Rewards for self-critical training."""
