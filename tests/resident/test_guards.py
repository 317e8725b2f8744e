"""`write-budget` and `max-cpu`."""

import pytest

from support.recorder import CALL, run, wait_until

pytestmark = pytest.mark.usefixtures("privileged")
BOX = "[box]\nevent = cpu-clock\nfreq = 199\n"


def test_the_write_budget_holds_across_restarts_and_spares_people(resident, marks, calls, renamed):
    line, send = marks
    app, written = renamed(calls), {}
    for _ in range(6):
        recorder = resident(f'{line}storage = 200K\nwrite-budget = 400K\n[box]\nevent = {CALL}\n'
                            f'filter = comm == "{app.name}"\nholdoff = 0s\ntrigger = mark "storm"')
        run(app, 600)
        for times in (1, 2):
            send(b"storm")
            recorder.wait_for("saved", times)
            written |= {path.name: path.stat().st_size for path in recorder.captures()}
        log = recorder.log
        recorder.kill()
    assert 250 << 10 < sum(written.values()) <= 400 << 10
    assert log.count("used up the `write-budget`") == 2
    assert (recorder.directory / "0001-box.data").exists()
    assert resident(recorder.config.read_text()).snapshot().exists()


def test_boot_streams_that_die_leave_the_budget_to_the_triggers(resident, marks):
    line, send = marks
    for _ in range(6):
        recorder = resident(f'{line}write-budget = 4M\n{BOX}trigger = mark "now"\n'
                            "[boot]\nmode = stream\nstart = boot\nevent = cs\ncount = 1000")
        wait_until(lambda: recorder.status()["sections"][1]["state"] == "recording")
        send(b"now")
        recorder.wait_for("-box.data")
        recorder.kill()


def test_a_storm_disarms_the_costliest_trigger(resident, calls, background, renamed):
    app = renamed(calls)
    recorder = resident(f'max-cpu = 0.2%\n{BOX}holdoff = 1h\ntrigger = kmsg "never said"\n'
                        f'trigger = event {CALL} if comm == "{app.name}"')
    background(app, 10**12)
    recorder.wait_for("is disarmed for a minute")
    recorder.wait_for("saved")
    assert [each["armed"] for each in recorder.status()["sections"][0]["triggers"]] == [True, False]
    assert len(recorder.captures()) == 1 and f"{CALL} in {app.name}" in recorder.log
