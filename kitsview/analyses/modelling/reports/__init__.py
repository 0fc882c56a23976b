"""Tables and figures made from held-out predictions alone."""
