"""Networks over a downloaded text encoder, which `fit --text-model` makes and scorer files of format 1 hold."""
