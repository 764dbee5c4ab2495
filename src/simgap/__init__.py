"""Tells whether a perception model's simulated test results hold on the road."""
