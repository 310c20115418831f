"""Networks, their weights, and the runtimes that run them."""
