"""The queries behind the dashboard. None knows of Streamlit."""
