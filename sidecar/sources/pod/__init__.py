"""Our own pod, as the API server tells of it: its status, its events and the server's log."""
