"""Ways to run a network, each a `network.Runner`: CPU, GPU, int8 and Ray."""
