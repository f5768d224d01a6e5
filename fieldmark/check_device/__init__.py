"""`make check-device`: every model on this machine's accelerator, against the CPU. See docs/devices.md."""
