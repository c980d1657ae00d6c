"""Optimizers, clipping and GradScaler."""
