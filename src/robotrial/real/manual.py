"""Manual trials: the lab's own stack moves the robot, started by a command that nobody sees."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from robotrial.core.errors import InputError, unknown
from robotrial.core.events import Cause, Ended
from robotrial.core.files import files_under, hash_files
from robotrial.core.real import RealSetup
from robotrial.core.records import PolicyRecord
from robotrial.core.seeds import digest
from robotrial.core.spec import Image
from robotrial.core.study import PolicyEntry, Study
from robotrial.core.trial import Trial
from robotrial.real.cameras import Webcams
from robotrial.real.controls import Controls, DeviceFault, Played, Show
from robotrial.real.design import Brief
from robotrial.real.pictures import Recorder
from robotrial.real.policy_process import take_output
from robotrial.rollout.clock import Metronome, Timer
from robotrial.rollout.scoring import Attempt, policy_error

_FPS = 15
_PARTING_SECONDS = 3.0
_FIELDS = ("policy", "checkpoint", "task", "instruction", "condition", "start", "seed", "seconds")
_FIELD = re.compile(r"(?<!\$)\{(\w+)\}")
_STILL_RUNNING = "The last trial's command is still running. End it, and then reconnect."


class ManualRobot:
    """Schedules, times and films. It has no way to stop the robot."""

    resets = False

    def __init__(self, study: Study, setup: RealSetup, folder: Path, timer: Timer) -> None:
        """Commands run in `folder`."""
        self._setup, self._folder, self._timer = setup, folder, timer
        self._entries = {entry.name: entry for entry in study.policies}
        self._commands = _commands(setup, self._entries, folder)
        self.records = [_record(each, self._commands[each.name]) for each in study.policies]
        self._child: subprocess.Popen[bytes] | None = None
        self._webcams = Webcams(setup, timer)

    def look(self) -> Sequence[Image]:
        if self._child is not None and self._child.poll() is None:
            raise DeviceFault(_STILL_RUNNING)
        return self._webcams.frames()

    def reset(self, trial: Trial, controls: Controls, show: Show) -> str:
        raise InputError("In manual mode, a person resets the robot.")

    def reconnect(self) -> None:
        self._webcams.close()
        self._webcams = Webcams(self._setup, self._timer)

    def close(self) -> None:
        self._webcams.close()

    def play(self, attempt: Attempt, brief: Brief, controls: Controls, show: Show) -> Played:
        trial, number = attempt.key
        recorder = Recorder(_FPS)
        with tempfile.TemporaryFile(buffering=0) as printed:
            try:
                self._child = child = subprocess.Popen(
                    _filled(self._commands[attempt.trial.policy], self._values(attempt, brief)),
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=printed,
                    start_new_session=True,
                )
            except OSError as error:
                shown = f"The command could not be started: {error.strerror}."
                failed = Ended(trial=trial, attempt=number, cause="rig_fault", error=shown)
                return Played(failed, None, [], b"")
            try:
                cause, lost = self._watch(child, brief, controls, recorder, show)
                seconds = controls.elapsed()
            finally:
                self._interrupt(child)
            output = take_output(printed)
        ended = Ended(trial=trial, attempt=number, cause=cause, seconds=seconds, error=lost)
        played = Played(ended, recorder.finish(), [], output)
        if cause == "policy_fault":
            status = f"The command ended with status {child.returncode}."
            played.sealed.append(policy_error(attempt, brief.task(None), status).rollout)
        return played

    def _watch(
        self,
        child: subprocess.Popen[bytes],
        brief: Brief,
        controls: Controls,
        recorder: Recorder,
        show: Show,
    ) -> tuple[Cause, str | None]:
        """A lost camera ends the video, not the trial: the operator is still watching."""
        beat, lost, filmed = Metronome(_FPS, self._timer, controls.halt), None, 0
        while not controls.cause:
            if child.poll() is not None:
                return "policy_fault" if child.returncode else "finished", lost
            if beat.elapsed() >= brief.seconds:
                return "time_limit", lost
            try:
                frames = [] if lost else self._webcams.frames()
            except DeviceFault as fault:
                frames, lost = [], str(fault)
            due = round(beat.elapsed() * _FPS) + 1
            for each in itertools.repeat(frames, due - filmed if frames else 0):
                recorder.add(each)
            filmed = due
            show(frames)
            beat.tick()
        return controls.cause, lost

    def _interrupt(self, child: subprocess.Popen[bytes]) -> None:
        """As Ctrl-C would. It is never killed, since it may be putting the robot down."""
        if self._setup.interrupt and child.poll() is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(child.pid, signal.SIGINT)
                child.wait(_PARTING_SECONDS)

    def _values(self, attempt: Attempt, brief: Brief) -> dict[str, object]:
        trial, entry = attempt.trial, self._entries[attempt.trial.policy]
        own = entry.policy, entry.checkpoint and entry.checkpoint.resolve()
        start = trial.condition.name, trial.start.index, trial.start.seed, f"{brief.seconds:g}"
        return dict(zip(_FIELDS, (*own, brief.name, brief.instruction, *start), strict=True))


def _filled(words: Sequence[str], values: Mapping[str, object]) -> list[str]:
    """Word by word and with no shell, so that an instruction stays one argument."""
    return [_FIELD.sub(lambda field: str(values[field[1]]), word) for word in words]


def _commands(
    setup: RealSetup, entries: Mapping[str, PolicyEntry], folder: Path
) -> dict[str, list[str]]:
    given = setup.command
    table = given if isinstance(given, dict) else dict.fromkeys(entries, given) if given else {}
    for name in table:
        if name not in entries:
            raise unknown("policy under `real.command`:", name, entries)
    commands = {}
    for name, entry in entries.items():
        if (command := table.get(name)) is None:
            raise InputError(
                f"Nothing starts {name!r}. Set `real.command`, such as `./run.sh {{policy}}`, "
                "or one command for each policy."
            )
        try:
            commands[name] = shlex.split(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise InputError(f"The command of {name!r} cannot be read: {error}.") from None
        _check(entry, commands[name] or [""], folder)
    runs = {tuple(_filled(commands[name], _own(entry))) for name, entry in entries.items()}
    if len(runs) < len(entries):
        raise InputError("Two policies would run the same command. Put {policy} in `real.command`.")
    return commands


def _own(entry: PolicyEntry) -> dict[str, object]:
    return dict.fromkeys(_FIELDS, "") | {"policy": entry.policy, "checkpoint": entry.checkpoint}


def _check(entry: PolicyEntry, words: list[str], folder: Path) -> None:
    fields = [field for word in words for field in _FIELD.findall(word)]
    for field in fields:
        if field not in _FIELDS:
            raise unknown("field of `real.command`:", field, _FIELDS)
    if ("checkpoint" in fields or entry.checkpoint) and not (
        entry.checkpoint and entry.checkpoint.exists()
    ):
        raise InputError(f"The checkpoint of {entry.name!r}, {entry.checkpoint}, does not exist.")
    for key in ("args", "mapping", "action_steps", "ensemble", "stateless"):
        if getattr(entry, key) not in (None, {}):
            raise InputError(f"`{key}` of {entry.name!r} has no effect in manual mode. Remove it.")
    program = _filled(words, _own(entry))[0]
    if not shutil.which(folder.resolve() / program if os.sep in program else program):
        raise InputError(f"The command of {entry.name!r} needs {program!r}, which cannot be run.")


def _record(entry: PolicyEntry, command: list[str]) -> PolicyRecord:
    weights = hash_files(files_under([entry.checkpoint])) if entry.checkpoint else None
    return PolicyRecord(
        name=entry.name,
        source=entry.policy,
        identity=digest(entry.policy, command, weights, entry.identity),
        checkpoint=str(entry.checkpoint) if entry.checkpoint else None,
        checkpoint_hash=weights,
        dataset_revision=entry.dataset_revision,
        factors=entry.factors,
    )
