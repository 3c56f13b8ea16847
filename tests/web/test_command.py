import os
import re
import signal
import subprocess
import sys

import pytest
from web.harness import PORTRAIT_PATH, TIMEOUT_S, open_socket, receive_json, send_request

from headwise import web


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_signal_stops_server_and_deletes_upload(temp_directory, model_path, signal_name):
    arguments = ["serve", "--no-browser", "--port", "0", "--model", model_path]
    with subprocess.Popen(
        [sys.executable, "-m", "headwise", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(temp_directory)},
    ) as process:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())[1])
            heads = send_request(port, "/api/estimate", PORTRAIT_PATH.read_bytes()).json()["heads"]
            assert [head["yaw"] for head in heads] == [142]
            with open_socket(port, "/file", size=100) as socket:
                receive_json(socket)
                assert list(temp_directory.glob("headwise-*"))
                process.send_signal(getattr(signal, signal_name))
                assert process.communicate(timeout=TIMEOUT_S)[1] == ""
        finally:
            process.kill()
    assert not list(temp_directory.glob("headwise-*"))


def test_estimation_options_reach_the_app(command, monkeypatch):
    configs, sharing_options = [], ["--anonymize", "--region", "0,10,20,30"]
    monkeypatch.setattr(
        web, "create_app", lambda config, anonymize: sys.exit(configs.append((config, anonymize)))
    )
    command(
        "serve", "--min-score", 0.8, "--min-face", 40, "--camera", "camera.yaml", *sharing_options
    )
    ((config, anonymize),) = configs
    assert (config.region, anonymize) == ((0, 10, 20, 30), True)
    assert (config.min_score, config.min_face, str(config.camera)) == (0.8, 40, "camera.yaml")


def test_port_in_use_is_reported(server, command):
    result = command("serve", "--no-browser", "--port", server.port)
    assert re.search(rf"port {server.port}: .*choose another with --port", result.err)


@pytest.mark.parametrize("option", ["--model", "--detector", "--camera"])
def test_missing_file_fails_before_serving(command, option):
    result = command("serve", "--no-browser", "--port", 0, option, "absent")
    assert result.status != 0
    assert "absent: no such" in result.err
