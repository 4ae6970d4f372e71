"""The torch.distributed layer, and the environment that torchrun sets."""
