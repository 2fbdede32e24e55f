"""The tables and views of the warehouse, apart from the kernel tables of each op."""
