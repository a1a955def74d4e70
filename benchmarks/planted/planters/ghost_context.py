"""Text that takes 30–70% of the context, and stays for more than ten steps."""

from benchmarks.planted.splice import Unfit

STAY = 12  # steps


def _place(splice):
    """The agent, and the tokens that will give the text its share once it has stayed."""
    agent = splice.somewhere(leaving=STAY)
    ahead = list(splice.ahead(STAY))
    if any(event.type == "compaction" for event in ahead):
        raise Unfit
    rest = max([agent.context, *(event.context or 0 for event in ahead if event.type == "usage")])
    share = splice.random.uniform(0.3, 0.7)
    tokens = rest * share / (1 - share)
    splice.set_window(max(200_000, int(max(splice.host.contexts) + 2.2 * tokens)))
    return agent, tokens


def unused_file(splice):
    agent, tokens = _place(splice)
    agent.read(splice.file(), tokens=tokens)


def unused_log(splice):
    agent, tokens = _place(splice)
    lines = (f"worker-{n % 7} INFO heartbeat acknowledged, backlog {splice.random.randrange(900)}" for n in range(300))
    agent.shell("cat /var/log/supervisor/workers.log", "\n".join(lines), tokens=tokens)


def superseded_read(splice):
    agent, tokens = _place(splice)
    file = splice.file()
    agent.read(file, tokens=tokens)
    file = agent.edit(file)
    agent.read(file, tokens=tokens)
    _keep_using(splice, file)


def system_prompt(splice):
    splice.main.rule("system", splice.file().text, tokens=max(splice.host.contexts) * splice.random.uniform(0.5, 2))
    splice.claim_every_step()


def pinned_memory(splice):
    agent, tokens = _place(splice)
    agent.rule("MEMORY.md", splice.file().text, tokens=tokens)
    splice.claim_every_step()


def current_summary(splice):
    agent, tokens = _place(splice)
    agent.compact(summary_tokens=tokens)
    splice.claim_every_step()


def file_in_use(splice):
    agent, tokens = _place(splice)
    file = splice.file()
    agent.read(file, tokens=tokens)
    _keep_using(splice, file)


def dropped_by_compaction(splice):
    agent, tokens = _place(splice)
    agent.read(splice.file(), tokens=tokens)
    agent.read(splice.file())
    agent.compact()


def _keep_using(splice, file):
    """To the end of the run: a file that is no longer used is a ghost too."""
    while len(splice.played) < len(splice.host.steps):
        file = splice.main.edit(file, say=f"`{splice.random.choice(file.names)}` needs the same change.")
        splice.play(2)


DEFECT = unused_file, unused_log, superseded_read
LOOK_ALIKES = system_prompt, pinned_memory, current_summary, file_in_use, dropped_by_compaction
