"""From a function on arrays that are split over a mesh to the one program that each chip runs.

`layouts` says which part of an array a chip has. `factors` says which axes an operation can be split along. With those,
`wishes` chooses the layouts of the inputs, and `partition` rewrites the jaxpr for one chip's parts.
"""
