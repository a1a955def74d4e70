"""Hands a harness's hook payload to the monitor.

It prints the monitor's reply or nothing, and exits with 0 whatever happens: a harness takes any other status, or stray
output, as an order to block the tool. The harness waits no longer than `background.DEADLINE`, unless its session is
paused. The work goes on after that, until the payload is sent, spooled or counted as lost.

The reply comes first, since a halted agent must be refused whatever becomes of its payload. Usually one request both
delivers the payload and brings the reply. If older payloads wait, or this one cannot go as it is, the first request
only asks for signals, and the payload then takes its place behind the others.
"""

import os
import sys
import time

from stallwatch.client import answers, background, cutting, outage, quick
from stallwatch.client.ancestry import session_variables
from stallwatch.client.context import git_facts, labels, rule_files
from stallwatch.client.holding import PATIENCE, hold, is_held
from stallwatch.client.logs.followers import is_followed
from stallwatch.client.logs.sessions import NotedSession, note
from stallwatch.client.outline import CHECKPOINT, outline, readable_part
from stallwatch.client.project import project_of, project_on_disk
from stallwatch.client.prompts import PendingPrompts, is_prompt, turn_boundary
from stallwatch.client.quick import suppress
from stallwatch.client.run.marks import Mark, Marks, is_replaced
from stallwatch.client.spelling import respelled
from stallwatch.client.spool import Spool, asking, drain
from stallwatch.client.transport import KEEPS, NOTES, Json, json_object, notes_in, request

PLUGIN_TIMEOUTS = {"opencode": 600, "pi": 600, "openclaw": 600, "cline": 3}  # as in plugins/
IN_MILLISECONDS = ("gemini-cli", "qwen-code")
SHORT_TIMEOUT = 10  # taken for a hook whose own cannot be found
LATE_PATIENCE = 3.0  # seconds for the monitor, when the time for a reply has gone before the payload could leave
SHORTEST_WAIT = 0.3  # seconds; with less left, only a pause or stop is asked for, since it is not used up if it is late
DRAINING = 0.25  # seconds for the backlog, once the harness has its reply
MAX_QUESTION = 100_000  # bytes; a larger payload asks by its outline
PING = {"stallwatch": "ping"}  # what `doctor` gives as the payload


class Hook:
    """One call of a hook, with its payload and the monitor's reply."""

    def __init__(
        self, connection: Json, harness: str, text: bytes, variables: dict[str, str], caller: background.Caller
    ) -> None:
        self._connection = connection
        self._harness = harness
        self._caller = caller
        self._text = text
        self._variables = variables
        self._payload = respelled(harness, json_object(text) or {})
        self._outline = outline(self._payload or readable_part(text))
        self._added = _additions(connection, harness, self._payload, variables, caller.called)
        self._route = f"/v1/hooks/{harness}"
        self._question_route = f"/v1/signals/{harness}"
        self._spool = Spool(connection)
        self._pending_prompts = PendingPrompts(self._spool, {**self._outline})
        self._prompts = self._pending_prompts.read()
        self._answer: Json | None = None
        self._was_posted = False
        self._is_delivered = False
        self._run_marks = Marks(str(connection["run"])) if connection.get("run") else None
        """Set under `stallwatch run`, which sends the logs, and tells the person of an outage."""

    def run(self) -> Json | None:
        """Gives the reply for the harness."""
        if self._caller.line and (moment := turn_boundary(self._payload)):
            from stallwatch.client.snapshots import begin

            begin(self._connection, self._payload, moment, self._variables)
        self._spool.prepare()
        session = self._note_session()
        if self._run_marks and self._run_marks.has("unreachable") and self._put_aside():
            return None
        reply = self._exchange()
        if session and not self._run_marks and self._caller.line:
            self._send_logs(session, reply)
        return reply

    def _exchange(self) -> Json | None:
        watch = answers.watch_for(self._spool.folder, self._payload) if self._caller.line else None
        if self._can_go_at_once():
            self._post()
        if self._answer is None:
            self._ask()
        warning = None
        if self._answer is None and not self._run_marks:
            warning = outage.warning(self._spool, str(self._connection["url"]), self._payload)
        if reply := _for_the_harness(self._answer) or warning:
            self._caller.offer(_printed(reply))
        if self._run_marks and notes_in(self._answer).get("stops") and "agent_id" not in self._outline:
            self._await_the_end(self._run_marks)
        if self._payload and len(self._text) > cutting.MAX_BYTES:
            self._payload = _fitted(self._payload, str(self._connection["key"])) or {}
        self._note_prompt()
        if not self._is_delivered:
            self._keep()
        if is_held(self._answer):
            self._hold()
        if watch:
            self._report_answer(watch)
        if self._harness == "codex" and notes_in(self._answer).get("stops") and not is_prompt(self._payload):
            self._interrupt_codex()
        if self._harness == "qwen-code" and notes_in(self._answer).get("stops"):
            self._report_end_of_turn()
        return warning or _for_the_harness(self._answer)

    @property
    def _seconds_left(self) -> float:
        return self._caller.ready + PATIENCE - time.monotonic()

    def _note_session(self) -> NotedSession | None:
        """None if its logs need not be sent."""
        id = self._outline.get("session_id")
        if not id or not self._connection.get("logs") or (not self._run_marks and is_followed(self._connection)):
            return None
        session = None
        with suppress(OSError, ValueError):
            named = self._payload.get("transcript_path") or self._payload.get("transcriptPath")
            session = note(self._connection, self._harness, id, named)
        if self._run_marks:
            notes = session.folder if session else None
            self._run_marks.add(Mark(self._harness, id, notes, _opens_subagent(self._payload)))
        return session

    def _put_aside(self) -> bool:
        """Spools the payload without trying the monitor. False if that is not so simple."""
        is_plain = bool(self._payload) and len(self._text) <= cutting.MAX_BYTES
        return is_plain and self._spool.put(self._route, self._body(self._payload))

    def _await_the_end(self, marks: Marks) -> None:
        """Keeps the harness here while `run` ends it, or it would report success to a script that then goes on."""
        marks.set("stop")
        self._caller.wait_out_deadline(lambda: marks.has("stop"))

    def _send_logs(self, session: NotedSession, reply: Json | None) -> None:
        logs = self._connection["logs"]
        assert isinstance(logs, list)
        with suppress(OSError):
            if os.path.exists(session.log or logs[0]) and session.lock():
                self._caller.offer(_printed(reply) or b"\n")
                self._caller.release()
                from stallwatch.client.logs.lingering import linger

                linger(self._connection, self._harness, session)

    def _can_go_at_once(self) -> bool:
        if not self._payload or len(self._text) > cutting.MAX_BYTES or self._seconds_left < SHORTEST_WAIT:
            return False
        return not self._spool.backlog() and not self._spool.losses.unreported()

    def _post(self) -> None:
        """Delivers the payload and asks for signals in one request."""
        self._was_posted = True
        seconds = self._seconds_left
        body = self._body(self._payload, prompts=self._prompts)
        with suppress(OSError):
            self._answer = self._spool.send(self._route, body, time.monotonic() + seconds, _keeping(seconds))
            self._is_delivered = not notes_in(self._answer).get("keep")

    def _ask(self) -> None:
        """Asks for signals alone. After a post, that is for a refusal by a proxy, which knows of no signals."""
        seconds = self._seconds_left
        if "session_id" not in self._outline or (self._was_posted and seconds < SHORTEST_WAIT):
            return
        question = self._question(is_whole=not self._was_posted and seconds >= SHORTEST_WAIT)
        seconds = max(seconds, SHORTEST_WAIT)
        with suppress(OSError):
            deadline = time.monotonic() + seconds
            self._answer = self._spool.post(self._question_route, question, deadline, _keeping(seconds))

    def _note_prompt(self) -> None:
        is_settled = self._answer is not None and not notes_in(self._answer).get("awaits_prompt")
        if is_prompt(self._payload) and not (is_settled and self._is_delivered):
            self._pending_prompts.add(self._body(self._payload))
        elif self._prompts and is_settled:
            self._pending_prompts.forget()

    def _keep(self) -> None:
        """Sends the payload after those that wait, or leaves it behind them."""
        if not self._payload:
            with suppress(OSError):
                self._spool.count_lost(self._route, [self._text] if self._text.lstrip().startswith(b"{") else [])
            return
        body = self._body(self._payload, blocked=notes_in(self._answer).get("blocked"))
        has_orders = bool(_for_the_harness(self._answer))
        # The harness goes on only once the payload has its place, or that of its next hook could overtake it.
        is_kept = (has_orders or self._was_posted) and self._spool.put(self._route, body)
        if has_orders and not is_held(self._answer):
            self._caller.release()
        if not is_kept:
            seconds = self._seconds_left
            is_late = seconds < SHORTEST_WAIT and self._answer is not None
            self._spool.deliver(self._route, body, LATE_PATIENCE if is_late else max(seconds, 0))
        elif not self._was_posted:
            drain(self._connection, DRAINING)

    def _hold(self) -> None:
        self._caller.keep_waiting()
        # When its time-out ends the tool runs, so the call is denied well before.
        timeout = _timeout(self._connection, self._harness, {**self._outline})
        until = self._caller.start + timeout - max(2.5, timeout / 20)
        self._answer = hold(self._spool, self._question_route, self._question(is_whole=True), self._answer, until)

    def _report_answer(self, watch: answers.AnswerWatch) -> None:
        """Lets the harness show its prompt, and tells the monitor when the person has answered."""
        self._caller.offer(_printed(_for_the_harness(self._answer)))
        self._caller.release()
        if watch.wait():
            answered = {"id": os.urandom(12).hex(), "time": _formatted(time.time_ns()), "answered": True}
            self._spool.deliver(self._route, self._body(self._payload, **answered), LATE_PATIENCE)

    def _interrupt_codex(self) -> None:
        from stallwatch.client.codex_daemon import interrupt

        self._caller.offer(_printed(_for_the_harness(self._answer)))
        # A call must have its denial first. At the end of a turn, the hook is all that keeps a goal from the next.
        if self._outline.get("hook_event_name") != "Stop":
            self._caller.release()
        interrupt(self._payload or readable_part(self._text))

    def _report_end_of_turn(self) -> None:
        """Qwen Code calls no hook for a turn that we have ended."""
        if self._outline.get("hook_event_name") == CHECKPOINT:
            ended = self._body(self._payload | {"hook_event_name": "Stop"}, id=os.urandom(12).hex())
            self._spool.deliver(self._route, ended, LATE_PATIENCE)

    def _question(self, is_whole: bool) -> bytes:
        if is_whole and self._payload and len(self._text) <= MAX_QUESTION:
            return self._body(self._payload, prompts=self._prompts)
        return self._body({**self._outline}, prompts=self._prompts)

    def _body(self, payload: Json, **more: object) -> bytes:
        added = {name: value for name, value in (self._added | more).items() if value}
        return quick.dumps(payload | {"stallwatch": added}).encode()


def forward(connection_file: str, text: bytes, variables: dict[str, str], caller: background.Caller) -> Json | None:
    with open(connection_file, "rb") as file:
        connection = quick.loads(file.read())
    if len(text) < 100 and json_object(text) == PING:
        return ping(connection["url"], connection["token"], PATIENCE)
    if is_replaced(connection_file):
        return None
    return Hook(connection, _harness_of(connection_file), text, variables, caller).run()


def ping(url: str, token: str, seconds: float) -> Json:
    """The `status` and `answer` of the monitor, or the `error` that kept it from answering."""
    try:
        status, answer = request(f"{url}/v1/ping", token, None, seconds)
    except OSError as error:
        return {"error": str(error)}
    return {"status": status, "answer": answer}


def _additions(connection: Json, harness: str, payload: Json, variables: dict[str, str], called: int) -> Json:
    """What the forwarder tells the monitor beside the payload."""
    added: Json = {"id": os.urandom(12).hex(), "time": _formatted(called)}
    defaults = connection.get("labels")
    added["labels"] = labels(defaults if isinstance(defaults, dict) else None, variables)
    if folder := _starts_in(payload):
        added |= _about_folder(harness, folder)
    if is_prompt(payload):
        from stallwatch.client.authors import about_prompt

        added["speaker"] = about_prompt(harness, payload)
    return added


def _keeping(seconds: float) -> dict[str, str]:
    """The headers of a hook that waits for its reply, can wait out a pause, and still has its payload."""
    return asking(seconds, hold="can") | {KEEPS: "yes"}


def _for_the_harness(answer: Json | None) -> Json | None:
    return answer and {name: value for name, value in answer.items() if name not in ("stallwatch", NOTES)}


def _printed(reply: Json | None) -> bytes:
    return b"" if reply is None else quick.dumps(reply).encode() + b"\n"


def _fitted(payload: Json, key: str) -> Json | None:
    from stallwatch.client.redact import Redactor

    return cutting.fitted(payload, Redactor(key.encode(errors="replace")).text)


def _harness_of(connection_file: str) -> str:
    return os.path.basename(connection_file).removesuffix(".json")


def _about_folder(harness: str, folder: str) -> Json:
    """What only the agent's machine can tell."""
    project = project_on_disk(folder)
    return {
        "git": git_facts(folder, PATIENCE / 2),
        "rules": rule_files(harness, folder),
        "project": project if project != project_of(folder) else None,  # a worktree whose path does not show it
    }


def _timeout(connection: Json, harness: str, payload: Json) -> float:
    """In seconds, as the harness's settings have it now: a user may have changed it."""
    if harness in PLUGIN_TIMEOUTS:
        return PLUGIN_TIMEOUTS[harness]
    try:
        with open(str(connection["hooks_file"]), "rb") as file:
            events = quick.loads(file.read())["hooks"]
        groups = events.get(payload["hook_event_name"]) or events["preToolUse"]  # only that hook is ever held
        hooks = (hook for group in groups for hook in group.get("hooks", [group]))
        ours = (hook for hook in hooks if "client/hook.py" in hook.get("command", ""))
        return min(float(hook["timeout"]) for hook in ours) / (1000 if harness in IN_MILLISECONDS else 1)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return SHORT_TIMEOUT


def _starts_in(payload: Json) -> str | None:
    """The working folder, if this is a session's start."""
    match payload:
        case {"hook_event_name": "SessionStart", "cwd": str(folder)}:
            return folder
        case {"event": {"type": "session.created", "properties": {"info": {"directory": str(folder)}}}}:
            return folder
    return None


def _opens_subagent(payload: Json) -> bool:
    """OpenCode's hooks name a sub-agent's own session. Those of other harnesses name the root."""
    match payload:
        case {"event": {"type": "session.created", "properties": {"info": {"parentID": str()}}}}:
            return True
    return False


def _formatted(time_ns: int) -> str:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{nanoseconds // 1000:06}Z", time.gmtime(seconds))


def main() -> None:
    def work(text: bytes, caller: background.Caller) -> bytes:
        return _printed(forward(sys.argv[1], text, variables, caller))

    try:
        variables = session_variables(_harness_of(sys.argv[1]))  # now, while the harness is still our ancestor
        sys.stdout.buffer.write(background.answer(work))
        sys.stdout.flush()
    finally:
        os._exit(0)  # also silences any exception
