"""What methods share: prototypes, adapters and the test-time fitting loop."""
