"""Runs what deploy/ would run in containers directly, and the manual's TLS and ACL settings."""

import configparser
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import yaml

from holdoutguard import Client, ConfigurationError
from holdoutguard.cli import main
from holdoutguard.demo.child_service import ChildService
from holdoutguard_service.server import state, web
from holdoutguard_service.store.redis.connection import Backend
from tests.support.commands import admin
from tests.support.faults import SECRETS, service_on
from tests.support.helpers import ROOT, Http
from tests.support.nginx import make_certificate
from tests.support.scene import ENDPOINTS, Scene, label_of
from tests.support.servers import HOST, Server, eventually, free_port

DEPLOY, PASSWORD = ROOT / "deploy", "a1b2c3"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def instruction(name):
    return re.findall(rf"^{name} (.*)$", DOCKERFILE, re.MULTILINE)[-1]


def stateful_set(name):
    manifests = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    sets = {each["metadata"]["name"]: each for each in manifests if each["kind"] == "StatefulSet"}
    return sets[name]["spec"]


def container_of(name):
    [container] = stateful_set(name)["template"]["spec"]["containers"]
    return container


def expanded(text):
    return re.sub(r"\$[({]REDIS[^)}]*[)}]", PASSWORD, text)


def redis_running(command, folder):
    """With the container's settings alone, and none of the tests' own."""
    assert command[0] == "redis-server"
    lines = [f'{name[2:]} "{expanded(value)}"' for name, value in pairs(command[1:])]
    return Server(folder, *lines, appendonly="no", appendfsync="no", save="60 1", password=PASSWORD)


def pairs(words):
    return zip(words[::2], words[1::2], strict=True)


def api_running(arguments, folder, env):
    """The container's command, but on loopback."""
    assert arguments[0] == "serve"
    return ChildService(folder, *arguments[1:], "--host", HOST, "--workers", "1", env=env)


def url_for(redis, given):
    return re.sub("@.*", f"@{HOST}:{redis.port}", expanded(given))


def is_healthy(api):
    _, *check = json.loads(instruction("HEALTHCHECK").partition("CMD ")[2])
    env = {"HOLDOUTGUARD_STATE_DIR": str(api.state_dir)}
    return subprocess.run([sys.executable, *check], env=env, check=False).returncode == 0


def test_the_image_s_command_and_health_check_work_on_compose_s_redis(tmp_path, labels):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    with redis_running(services["redis"]["command"], tmp_path / "redis") as redis:
        env = {name: url_for(redis, url) for name, url in services["api"]["environment"].items()}
        with api_running(json.loads(instruction("CMD")), tmp_path / "api", env) as api:
            assert is_healthy(api)
            assert api.client().seal("churn", labels).certify(labels).value < 0.01
            assert redis("DBSIZE") > 0
            assert redis.client.config_get("save") == {"save": ""}
            redis.kill()
            assert not is_healthy(api)


def test_the_image_is_not_root_and_copies_only_what_exists():
    sources = re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.MULTILINE)
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()

    assert instruction("USER") == "10001:10001"
    assert json.loads(instruction("ENTRYPOINT")) == ["holdoutguard"]
    for source in " ".join(sources).split():
        assert (ROOT / source).exists()
        assert f"!{source}" in allowed


def test_kubernetes_s_replicas_start_together_and_share_one_ledger(tmp_path, labels):
    container, store = container_of("holdoutguard"), container_of("holdoutguard-redis")
    (tmp_path / "sealing-key").write_text(SECRETS["HOLDOUTGUARD_SEALING_KEY"])
    (tmp_path / "admin-token").write_text(token := SECRETS["HOLDOUTGUARD_ADMIN_TOKEN"])
    with redis_running(store["args"], tmp_path / "redis") as redis, ExitStack() as stack:
        env = {
            each["name"]: url_for(redis, each["value"]).replace("/etc/holdoutguard", str(tmp_path))
            for each in container["env"]
            if "value" in each
        }
        replicas = [api_running(container["args"], tmp_path / name, env) for name in "ab"]
        with ThreadPoolExecutor() as pool:
            first, second = pool.map(stack.enter_context, replicas)

        cost = Client(first.url, token).seal("churn", labels).certify(labels).cost_bits

        assert redis.client.config_get("save") == {"save": ""}
        assert Client(second.url, token).holdout("churn").certify(labels).repeated
        assert Client(first.url, token).holdout("churn").budget().spent == pytest.approx(cost)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert Http(second.url, None)("GET", container[probe]["httpGet"]["path"]).status == 200


def test_kubernetes_keeps_the_marks_when_a_pod_is_replaced():
    claims = stateful_set("holdoutguard")["volumeClaimTemplates"]
    mounts = {
        each["mountPath"]: each["name"] for each in container_of("holdoutguard")["volumeMounts"]
    }

    assert mounts[instruction("VOLUME")] in [each["metadata"]["name"] for each in claims]


def test_the_systemd_unit_runs_a_command_that_exists():
    unit = configparser.ConfigParser()
    unit.read(DEPLOY / "holdoutguard.service")

    _, command, *options = shlex.split(unit["Service"]["ExecStart"])

    assert main.commands[command].make_context(command, options).params["host"] == HOST
    assert unit["Service"]["Environment"].endswith(f"/var/lib/{unit['Service']['StateDirectory']}")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


def test_every_route_and_admin_command_works_over_tls_as_the_manual_s_acl_user(
    tmp_path, certificate, monkeypatch
):
    cert, key = certificate
    page = (ROOT / "docs/deployment.md").read_text(encoding="utf-8")
    user, port = re.search(r"^user holdoutguard .*$", page, re.MULTILINE)[0], free_port()
    tls = {"tls_port": port, "tls_cert_file": cert, "tls_key_file": key, "tls_ca_cert_file": cert}
    url = f"rediss://holdoutguard:PASSWORD@{HOST}:{port}?ssl_certfile={cert}&ssl_keyfile={key}"
    with (
        Server(tmp_path / "redis", user, **tls) as redis,
        Server(tmp_path / "replica", replicaof=f"{HOST} {redis.port}"),
    ):
        monkeypatch.setattr(state, "_REDIS_PATIENCE_SECONDS", 0)
        with pytest.raises(ConfigurationError, match="certificate verify failed"):
            state.await_durable(Backend(url), "")
        url += f"&ssl_ca_certs={cert}"
        eventually(lambda: redis.replicas_online)
        with service_on(url, tmp_path / "api", "--tls-cert", cert, "--tls-key", key) as api:
            with pytest.raises(ConfigurationError, match="TLS with https://"):
                api.client().holdouts()
            assert Client(api.url, api.admin_token, ca_certs=cert).holdouts() == []
            assert is_healthy(api)
            monkeypatch.setenv("SSL_CERT_FILE", cert)
            scene = Scene(Http(api.url, api.admin_token))
            failed = [label_of(each) for each in ENDPOINTS if scene.send(each).status >= 500]
            signed_in = scene.http("POST", "/audit/sign-in", fields={"token": api.admin_token})
        env = SECRETS | {"HOLDOUTGUARD_REDIS_URL": url}
        admin("backup", tmp_path / "backup", env=env)
        redis("FLUSHALL")
        restored = admin("restore", tmp_path / "backup", env=env)

        assert (failed, signed_in.status, restored.exit_code) == ([], 303, 0)
        denied = {entry["object"] for entry in redis.client.acl_log()}
        assert denied == set()


def test_tls_files_that_do_not_fit_are_refused_at_the_start(certificate):
    cert, key = certificate

    with pytest.raises(ConfigurationError, match="both --tls-cert and --tls-key"):
        web.tls_settings(cert, None)
    with pytest.raises(ConfigurationError, match="Give a PEM certificate"):
        web.tls_settings(key, cert)
