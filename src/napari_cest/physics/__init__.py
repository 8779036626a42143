"""The physics of saturation and exchange, which fits and phantoms share."""
