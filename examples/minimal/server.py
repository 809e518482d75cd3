"""Takes the place of your server. GET /predict/N needs N MiB."""

from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        size = self.path.rpartition("/")[2]
        mebibytes = int(size) if size.isdigit() else 1
        print(f"predicting with {mebibytes} MiB")
        activations = b"x" * (mebibytes << 20)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d\n" % len(activations))


HTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
