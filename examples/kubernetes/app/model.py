"""Takes the place of your server. GET /predict/N needs N MiB in a worker; /sick fails /health."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import Pool


def predict(mebibytes):
    print(f"predicting with {mebibytes} MiB")
    return len(b"x" * (mebibytes << 20))


class Handler(BaseHTTPRequestHandler):
    health = 200

    def do_GET(self):
        if self.path == "/sick":
            Handler.health = 503
        elif self.path.startswith("/predict/"):
            workers.apply(predict, [int(self.path.rpartition("/")[2])])
        self.send_response(self.health if self.path == "/health" else 200)
        self.end_headers()


with Pool(2) as workers:
    HTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
