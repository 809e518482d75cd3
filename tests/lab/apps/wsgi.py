"""POST /predict with a JSON body of faults; GET /health."""

import json

import faults

faults.load_model()


def app(environ, start_response):
    body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    answer = str(faults.act(**json.loads(body or "{}"))).encode()
    start_response("200 OK", [("Content-Length", str(len(answer)))])
    return [answer]
