"""Whole models in plain JAX. They need `pip install 'quartile[examples]'`."""
