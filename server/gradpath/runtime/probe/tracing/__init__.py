"""Recording what autograd does. `probe.Probe` is the way in."""
