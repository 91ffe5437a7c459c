"""The version of TessellateIPU whose API this is."""

__version__ = "0.1"
