"""Handles in threads, workers and pickles, and over a connection that fails."""

import copy
import multiprocessing
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import joblib
import pytest
import urllib3

from holdoutguard import BudgetExhausted, Client, ConfigurationError, Unavailable


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, **options
    ).stdout.strip()


def test_importing_the_client_or_the_cli_loads_only_what_the_base_install_has():
    base = {"click", "numpy", "orjson", "tabulate", "urllib3", "xxhash"}
    at_start = python("import sys, numpy, urllib3; print(*sys.modules)")

    loaded = python("import sys, holdoutguard, holdoutguard.cli; print(*sys.modules)")

    added = {name.split(".")[0] for name in set(loaded.split()) - set(at_start.split())}
    public = {name for name in added if not name.startswith("_")}
    assert public - sys.stdlib_module_names - base == {"holdoutguard", "holdoutguard_core"}


def test_urllib3_is_not_loaded_before_the_first_request():
    assert "urllib3" not in python("import sys, holdoutguard.cli; print(*sys.modules)").split()


def test_a_missing_polars_names_the_extra_whichever_module_needs_it_first():
    code = """
import sys
sys.modules["polars"] = None
try:
    import holdoutguard.files.table_file
except ImportError as error:
    print(error)
"""
    assert "the `files` extra" in python(code)


def test_url_and_token_come_from_the_environment(service, holdout, monkeypatch):
    with pytest.raises(ConfigurationError, match="HOLDOUTGUARD_URL"):
        Client()
    monkeypatch.setenv("HOLDOUTGUARD_URL", service.url + "/")
    monkeypatch.setenv("HOLDOUTGUARD_TOKEN", holdout.issue_token("job") + "\n")

    assert Client().holdouts() == [holdout]
    assert holdout in Client.local(service.state_dir).holdouts()


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_run_works_in_joblib_under_its_own_token(service, holdout, labels, backend):
    run = Client(service.url, holdout.issue_token("workers")).holdout(holdout.name).start_run()

    joblib.Parallel(2, backend)(joblib.delayed(run.query)(labels, 0.0) for _ in range(6))

    assert [(total.name, total.answers) for total in holdout.totals()] == [("workers", 6)]


def test_an_error_comes_back_whole_from_a_spawned_worker(seal, labels):
    holdout = seal(labels)
    run = holdout.start_run()
    holdout.set_budget(holdout.budget().reserve + 14)  # which pays for one correction

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        refusal = pool.submit(run.query_many, [1 - labels] * 3, [0.0] * 3).exception()

    assert isinstance(refusal, BudgetExhausted)
    assert (refusal.scope, len(refusal.answers)) == ("holdout", 1)
    assert "raise the budget" in str(refusal)


def test_no_repr_or_pickle_holds_the_token(client, holdout, service):
    secret = service.admin_token[-32:]

    for handle in (client, holdout, holdout.start_run()):
        assert secret not in repr(handle) + repr(vars(handle))
        assert secret.encode() not in pickle.dumps(handle)
    assert copy.deepcopy(holdout).budget() == holdout.budget()


def test_a_saved_handle_is_powerless_once_its_process_has_ended(
    service, holdout, tmp_path, monkeypatch
):
    path = tmp_path / "handle.pickle"
    python(
        "import sys, pickle, holdoutguard\n"
        "handle = holdoutguard.Client.local(sys.argv[1]).holdout(sys.argv[2])\n"
        "pickle.dump(handle, open(sys.argv[3], 'wb'))",
        service.state_dir,
        holdout.name,
        path,
    )

    with pytest.raises(ConfigurationError, match="saved handle holds none"):
        pickle.loads(path.read_bytes()).budget()
    monkeypatch.setenv("HOLDOUTGUARD_TOKEN", holdout.issue_token("later"))
    assert pickle.loads(path.read_bytes()).budget() == holdout.budget()


def test_a_lost_reply_is_fetched_again_and_paid_once(holdout, labels, monkeypatch):
    run, send, sent = holdout.start_run(), urllib3.HTTPConnectionPool.urlopen, []
    holdout.search_mask()  # fetched once, by the first query otherwise

    def lose_two_replies(*arguments, **options):
        sent.append(send(*arguments, **options))
        if len(sent) <= 2:
            raise urllib3.exceptions.ProtocolError("lost")
        return sent[-1]

    monkeypatch.setattr(urllib3.HTTPConnectionPool, "urlopen", lose_two_replies)
    answer = run.query(1 - labels, 0.0)

    assert len(sent) == 3
    assert holdout.budget().spent == answer.cost_bits


def test_requests_share_one_connection(service, holdout):
    with service.client() as client:
        for _ in range(5):
            client.holdout(holdout.name)

        assert client._transport._connections().num_connections == 1


def test_a_silent_service_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(
            f"http://127.0.0.1:{silent.getsockname()[1]}", "t", timeout=0.1, patience=0.2
        )

        with pytest.raises(Unavailable, match="ReadTimeoutError"):
            client.holdouts()


def test_a_token_given_as_the_url_is_not_echoed():
    with pytest.raises(ConfigurationError) as error:
        Client("hg_admin_secret", "http://127.0.0.1:8470")

    assert "secret" not in str(error.value)
