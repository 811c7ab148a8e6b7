"""What Keras's training loop needs on several devices and machines."""
