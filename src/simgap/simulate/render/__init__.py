"""A ray tracer for roads, in Numba. It knows meshes, lights and cameras, and nothing of traffic.

Lengths are metres, and z points up. Numba's cache notices a change only in a kernel's own file, so after
editing a function that kernels in other files call, delete this folder's `__pycache__`.
"""
