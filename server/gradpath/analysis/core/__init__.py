"""The abstract machine: values, heap, conditions and the graph being recorded.

It does not know what any statement or torch function does.
"""
