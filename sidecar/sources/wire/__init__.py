"""The connection tap: from copies of the server's packets to how each request ended.

`source` reads the ring, `flows` puts TCP in order, `http1`, `http2` and `tls` follow the
requests of one connection, and `tally` turns their endings into facts.
"""
