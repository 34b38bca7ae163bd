"""Adapters to search engines and other libraries. Import the one that you need by its name."""
