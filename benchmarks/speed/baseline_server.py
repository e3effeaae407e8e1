"""What the service is compared with, under the same gunicorn settings."""

import socket
import subprocess
import sys
from contextlib import contextmanager

from tests.support.helpers import ROOT


def build():
    import numpy as np
    from flask import Flask, request
    from marshmallow import Schema, fields
    from sklearn.metrics import accuracy_score

    class Query(Schema):
        predictions = fields.List(fields.Integer(), required=True)
        estimate = fields.Float(required=True)

    app, schema = Flask("baseline"), Query()
    labels = np.random.default_rng(0).integers(0, 2, 10_000)

    @app.post("/v1/empty")
    def empty():
        request.get_data()
        return {}

    @app.post("/v1/naive")
    def naive():
        return {"value": 1 - accuracy_score(labels, schema.load(request.json)["predictions"])}

    return app


@contextmanager
def running():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # gunicorn sets this too late for a client that connects while it starts.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        descriptor = listener.fileno()
        command = [sys.executable, "-m", __name__, str(descriptor)]
        process = subprocess.Popen(command, pass_fds=[descriptor], cwd=ROOT)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
            process.wait()


if __name__ == "__main__":
    from holdoutguard_service.server.web import WebServer

    WebServer(build, bind=f"fd://{sys.argv[1]}", workers=2).run()
