"""The limits of TessellateIPU's operations."""

TileMapMaxInOutAliasingArgs = 4
