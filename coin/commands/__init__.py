"""One module for each command: a frozen `Config`, filled from `configs/<command>.yaml`, and `main`."""
