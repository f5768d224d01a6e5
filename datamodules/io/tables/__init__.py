"""Tables in and out, whatever their task."""
