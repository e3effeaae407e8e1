"""What a request's id, metrics and log line cost: a trivial Flask route with and without them.

python -m benchmarks.monitoring
"""

import os
import statistics
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from flask import Flask, g
from werkzeug.test import create_environ

from holdoutguard_service.http import monitoring

ROUNDS, REQUESTS = 20, 1_000
SESSION = SimpleNamespace(ledger="h-0123456789abcdef", grant=SimpleNamespace(id="9c41e07ab2d5"))


def trivial_app():
    app = Flask("trivial")

    @app.get("/v1/holdouts/<name>")
    def view(name):
        g.session = SESSION
        return ""

    return app


def microseconds(app):
    environ, began = create_environ("/v1/holdouts/churn"), time.process_time()
    for _ in range(REQUESTS):
        app(dict(environ), lambda *_: None)
    time.sleep(0.1)  # so that the log's thread is counted too
    return 1e6 * (time.process_time() - began) / REQUESTS


def main():
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("ab") as log:
        monitoring.prepare(Path(folder))
        bare, monitored = trivial_app(), trivial_app()
        monitoring.install(monitored)
        os.dup2(log.fileno(), 2)
        extra = [microseconds(monitored) - microseconds(bare) for _ in range(ROUNDS)]
    print(f"Monitoring adds {statistics.median(extra):.1f} µs of CPU to a request.")


if __name__ == "__main__":
    main()
