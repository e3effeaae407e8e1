"""Runs `holdoutguard serve` as a child process, for the demo, tests and benchmarks."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import urllib3

from holdoutguard.client import Client
from holdoutguard_core import state_folder
from holdoutguard_core.errors import ConfigurationError

_PATIENCE_SECONDS = 60


class ChildService:
    """A service on `state_dir`, in its own process group. A restart keeps its port."""

    def __init__(
        self, state_dir: Path, *options: str, env: Mapping[str, str] | None = None
    ) -> None:
        self.state_dir, self.log_path = state_dir, state_dir / "serve.log"
        self._options, self._port = options, "0"
        # Its own home keeps it from becoming the service that the user's commands find.
        self._env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("HOLDOUTGUARD_")
        }
        self._env |= {"XDG_STATE_HOME": str(state_dir), **(env or {})}

    def start(self) -> Self:
        """Returns once it answers. Raises ConfigurationError, with its output, if it ends."""
        self.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.state_dir / "url").unlink(missing_ok=True)
        command = [sys.executable, "-m", "holdoutguard", "serve", "--port", self._port]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, "--state-dir", str(self.state_dir), *self._options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._env,
                start_new_session=True,
            )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if self._answers():
                return self
            time.sleep(0.01)
        self.process.terminate()
        self.process.wait()
        output = self.log_path.read_text(encoding="utf-8", errors="replace")
        raise ConfigurationError(f"The service did not start:\n{output[-2000:]}")

    def _answers(self) -> bool:
        try:
            self.url, self.admin_token = state_folder.find(self.state_dir)
            urllib3.request("GET", f"{self.url}/healthz", retries=False, timeout=10)
        except urllib3.exceptions.SSLError:
            pass  # it answered, with a certificate that only its own clients trust
        except (ConfigurationError, OSError, urllib3.exceptions.HTTPError):
            return False
        self.admin_token = self._env.get("HOLDOUTGUARD_ADMIN_TOKEN") or self.admin_token
        self._port = self.url.rpartition(":")[2]
        return True

    def client(self) -> Client:
        return Client(self.url, self.admin_token)

    def stop(self) -> int:
        """Stop it as Ctrl-C does. SIGTERM would give idle connections two more seconds."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait()

    def kill(self) -> None:
        """`kill -9` the service and its workers."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()


@contextmanager
def temporary_service(*options: str) -> Iterator[ChildService]:
    """A running service whose state is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder, ChildService(Path(folder), *options) as service:
        yield service
