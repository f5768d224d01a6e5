"""Fieldmark beside what a user would pick instead. Run these on an idle machine."""
