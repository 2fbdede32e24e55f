"""Kernel sweeps: plans, runners, and the collector that runs on the GPU host."""
