"""One training loop, the stages that plug into it, and the checkpoints that it makes."""
