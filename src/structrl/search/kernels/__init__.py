"""The search, as functions of one row.

They allocate nothing, raise nothing and touch no other row's tree. So numba compiles the same
source into a loop for the CPU, and into a thread for each row on a GPU.
"""
