"""The place of the dashboard, which may import only the warehouse. It has no pages yet."""
