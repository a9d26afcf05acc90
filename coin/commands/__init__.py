"""A module for each command: its `Config`, filled from `configs/<command>.yaml`, and `main`."""
