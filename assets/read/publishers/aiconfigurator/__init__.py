"""The data that ships in NVIDIA's aiconfigurator: kernel tables, notes and serving runs."""
