"""The part of gradpath that lives in the user's process. It records facts, and `runtime.results` interprets them.

The user's interpreter need not have gradpath, so this package is loaded by path. It imports only the standard library,
torch and its own modules (relatively).
"""
