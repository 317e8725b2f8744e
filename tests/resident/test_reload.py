"""SIGHUP."""

import signal

import pytest

from support.recorder import Recorder

pytestmark = pytest.mark.usefixtures("privileged")
BOX = "[box]\nevent = cpu-clock\nfreq = 499\n"


def test_a_reload_takes_a_good_config_and_keeps_the_old_for_a_bad_one(resident, tmp_path):
    recorder = resident(BOX)
    for config, words in ((BOX + "frq = 1", "the old config stays"),
                          (BOX.replace("box", "new"), "reloading")):
        recorder.write_config(config)
        recorder.process.send_signal(signal.SIGHUP)
        recorder.wait_for(words)
    recorder.wait_for("mrec: ready", 2)
    assert "mrec.conf:6: there is no key 'frq'" in recorder.log
    assert recorder.snapshot().name == "0001-new.data"
    assert open(f"/proc/{recorder.process.pid}/comm").read() == "mrec\n"


def test_a_reload_falls_back_when_the_new_config_fails_only_at_the_start(resident, mrec, tmp_path):
    recorder, other = resident(BOX), Recorder(mrec, tmp_path / "other", BOX)
    recorder.write_config(f"socket = {other.socket}\n{BOX.replace('box', 'new')}")
    recorder.process.send_signal(signal.SIGHUP)
    try:
        recorder.wait_for("mrec: ready", 2)
    finally:
        other.kill()
    assert "another recorder listens" in recorder.log
    assert recorder.snapshot().name == "0001-box.data"
