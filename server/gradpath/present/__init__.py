"""Flow graphs and reports as people see them: hovers and hints, the picture, and the output formats.

Nothing here knows how a run is launched, or who asks: the command line or the language server.
"""
