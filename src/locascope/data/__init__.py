"""Reading datasets into uint8 tensors."""
