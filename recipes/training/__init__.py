"""Networks, augmentation, losses and the training loop."""
