"""`holdoutguard admin`: operations that reach Redis itself, whether or not the service runs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from holdoutguard_core.errors import ConfigurationError, InvalidRequest
from holdoutguard_core.wording import counted
from holdoutguard_service.server import private_redis, state
from holdoutguard_service.store.ledger.keyring import Keyring, new_sealing_key
from holdoutguard_service.store.recovery import archive
from holdoutguard_service.store.recovery.marks import Marks
from holdoutguard_service.store.redis.capacity import Disk
from holdoutguard_service.store.redis.connection import Backend
from holdoutguard_service.usecases import authentication
from holdoutguard_service.usecases.admin import backups, setup
from holdoutguard_service.usecases.service import Service
from holdoutguard_service.usecases.upgrade import migration

_TIMEOUT_SECONDS = 300  # copying a large ledger takes a while


@dataclass(frozen=True, repr=False)
class Operator:
    """Each operation returns what to tell the operator."""

    state_dir: Path
    redis_url: str | None

    def reset_token(self) -> str:
        secret = state.admin_token(self.state_dir)
        with self._service() as service:
            service.own_snapshot()
            if not secret.is_supplied:
                self.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                secret.write(authentication.new_admin_token())
            elif not secret.read() or setup.is_admin_token(service, secret.read()):
                raise ConfigurationError(
                    f"Put a new token in {secret.place}, as from `openssl rand -hex 24`. Then run "
                    "this again."
                )
            setup.replace_admin_token(service, secret.read())
        return f"The admin token is now the one in {secret.place}"

    def rotate_key(self) -> str:
        """The new key is on disk, beside the old, before anything is wrapped with it."""
        secret = state.sealing_key(self.state_dir)
        with self._service() as service:
            service.own_cipher()
            if not secret.is_supplied and setup.is_rotated(service):
                secret.write("\n".join([new_sealing_key(), *secret.read_all()]))
            elif len(secret.read_all()) < 2:
                raise ConfigurationError(
                    f"Put a new key before the old one in {secret.place}, as from `openssl rand "
                    "-hex 32`, on every instance. Then run this again."
                )
            moved = setup.rewrap_all(Service(service.backend, Keyring(secret.read_all())))
        return (
            f"Moved {counted(moved, 'data key')} to the first key in {secret.place}. Back it up.\n"
            "Only earlier backups need the keys after it. Delete those once the backups are gone."
        )

    def back_up(self, path: Path) -> str:
        if not archive.may_replace(path):
            raise InvalidRequest(f"{path} exists, and is not a backup. Choose another file.")
        with self._service() as service:
            try:
                with state.replacing(path.resolve()) as file:
                    count = backups.back_up(service, file)
            except OSError as error:
                raise InvalidRequest(
                    f"Cannot write {path}: {error.strerror}. Choose another file."
                ) from None
        return f"Holdouts and tables in {path}: {count}. Keep the sealing key apart from it."

    def restore(self, path: Path, *, nothing_since: bool) -> str:
        with self._service(restoring=True) as service:
            backups.restore(service, path, nothing_since=nothing_since)
            lines = [f"Holdouts and tables restored: {len(service.registry.holdouts())}."]
            lines += backups.losses_to_report(service)
            try:
                service.own_cipher()
                migration.upgrade(service)  # or else the next start does
            except ConfigurationError as error:
                lines.append(str(error))
        return "\n".join(lines)

    @contextmanager
    def _service(self, *, restoring: bool = False) -> Iterator[Service]:
        folder, url = self.state_dir, self.redis_url or state.redis_url()
        if not (url or restoring or private_redis.exists(folder)):
            raise ConfigurationError(
                f"{folder} holds no Redis. Pass the service's --state-dir, or its --redis-url."
            )
        if os.geteuid() == 0 and folder.exists() and folder.stat().st_uid != 0:
            raise ConfigurationError(
                f"The service could not read what root writes to {folder}. Run this as that "
                "folder's owner, with `sudo -u`."
            )
        with ExitStack() as stack:
            # With a URL, the folder may be another service's, whose marks say nothing of this one.
            marks = Marks(folder) if restoring or not url else None
            disk = None if url else Disk(folder)
            url = url or stack.enter_context(state.private_redis_url(folder))
            backend = Backend(url, timeout=_TIMEOUT_SECONDS)
            stack.callback(backend.close)
            keyring = Keyring((), reread=state.sealing_key(folder).read_all)
            yield Service(backend, keyring, marks=marks, disk=disk)
