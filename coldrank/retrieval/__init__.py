"""The search interface, and the protocol and kernels that every model stands on."""
