"""`make check-device`: every model on the accelerator, against the CPU. See docs/reference/devices.md."""
