"""Sheets that go out to people, and what they send back."""
