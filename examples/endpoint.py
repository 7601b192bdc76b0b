"""Score one JSON record for each POST, on loopback: ``python endpoint.py MODEL PORT``."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

import fastcmb

MOST_BYTES = 1 << 20
table = fastcmb.load(sys.argv[1])
table.score_one(dict.fromkeys(table.feature_names))  # load the kernels before the first request


class Scorer(BaseHTTPRequestHandler):
    """Answers ``{"score": ...}``, or ``{"error": ...}`` with status 400."""

    def do_POST(self):
        """Score the record in the body."""
        try:
            size = min(max(int(self.headers["Content-Length"]), 0), MOST_BYTES)
            record = dict(json.loads(self.rfile.read(size)))
            status, answer = 200, {"score": np.asarray(table.score_one(record)).tolist()}
        except (ValueError, TypeError) as error:
            status, answer = 400, {"error": str(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Scorer) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
