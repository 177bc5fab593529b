"""What `nn.utils` and `utils.checkpoint` export."""
