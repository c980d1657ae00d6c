"""From the probe's records to a flow graph, states and diagnostics."""
