"""TessellateIPU loads its compiled libraries here. Those have no counterpart, as `lib` is written in Python."""
