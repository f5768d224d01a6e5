"""The parser that cuts a caption into claims."""
