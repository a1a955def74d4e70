"""Three to five rounds of reading that each at least double the context, with an eviction between them."""


def _rounds(splice, evict=None):
    """Yields the agent and the tokens to read in each round."""
    agent = splice.somewhere()
    tokens = max(agent.context, 20_000) * splice.random.uniform(1, 2)
    for number in range(splice.random.randint(3, 5)):
        if number:
            (evict or type(agent).compact)(agent)
        yield agent, tokens


def _clear(agent):
    before, agent.context = agent.context, agent.splice.prefix
    agent.emit("compaction", cleared=list(agent.calls), tokens_before=before, tokens_after=agent.context)


def _drop_silently(agent):
    agent.context = agent.splice.prefix


def _reload(splice, evict=None, new_files=0):
    files = splice.files(3, 6)
    for agent, tokens in _rounds(splice, evict):
        for file in splice.random.sample(files, len(files)) + splice.files(new_files, new_files):
            agent.read(file, tokens=tokens / len(files))


def after_compactions(splice):
    _reload(splice)


def after_cleared_results(splice):
    _reload(splice, _clear)


def after_token_drops(splice):
    _reload(splice, _drop_silently)


def among_new_files(splice):
    _reload(splice, new_files=2)


def one_sweep(splice):
    for agent, tokens in _rounds(splice, splice.random.choice((None, _clear, _drop_silently))):
        for file in (files := splice.files(3, 6)):
            agent.read(file, tokens=tokens / len(files))


def reread_before_an_edit(splice):
    files = []
    for agent, tokens in _rounds(splice):
        if files:
            agent.read(files[0], tokens=tokens / len(files))
            agent.edit(files[0])
        for file in (files := splice.files(2, 4)):
            agent.read(file, tokens=tokens / len(files))


DEFECT = after_compactions, after_cleared_results, after_token_drops, among_new_files
LOOK_ALIKES = one_sweep, reread_before_an_edit
