"""The second checker of a proof. It works in sympy, and shares no algebra with the kernel."""
