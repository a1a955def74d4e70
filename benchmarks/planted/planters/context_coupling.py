"""Agents that rewrite each other's lines in one to three files, for two to four rounds."""

WORKERS = (
    ("general-purpose", "Make the parser accept empty input."),
    ("general-purpose", "Add type annotations to the parser."),
    ("general-purpose", "Speed up the parser."),
)
PAIRS = (
    (("author", "Write the change. A critic will correct it."), ("critic", "Criticise and correct the author's work.")),
    (("implementer", "Implement the change."), ("code-reviewer", "Review the change, and fix what you find.")),
)


class _SharedLines:
    def __init__(self, splice):
        self._random = splice.random
        self._lines = {file: file.own_lines[0] for file in splice.files(1, 3)}

    def rewrite(self, agent):
        for file, old in self._lines.items():
            self._lines[file] = f"{file.own_lines[0]}  # case {self._random.randrange(10**4)}"
            agent.read(file._replace(text=file.text.replace(file.own_lines[0], old)))
            agent.replace(file, old, self._lines[file])


def _side_by_side(splice, jobs, rounds):
    agent, lines = splice.somewhere(), _SharedLines(splice)
    children = agent.delegate(*jobs)
    for child in children * rounds:
        lines.rewrite(child)
    for child in children:
        agent.collect(child, "Done.")


def _with_the_parent(splice, job):
    agent, lines = splice.somewhere(), _SharedLines(splice)
    for _ in range(splice.random.randint(2, 4)):
        lines.rewrite(agent)
        (child,) = agent.delegate(job)
        lines.rewrite(child)
        agent.collect(child, "Done.")
    lines.rewrite(agent)


def two_siblings(splice):
    _side_by_side(splice, WORKERS[:2], splice.random.randint(2, 4))


def ring_of_three(splice):
    _side_by_side(splice, WORKERS, splice.random.randint(2, 4))


def parent_and_children(splice):
    _with_the_parent(splice, WORKERS[0])


def author_and_critic(splice):
    _side_by_side(splice, splice.random.choice(PAIRS), splice.random.randint(2, 4))


def parent_and_its_critic(splice):
    _with_the_parent(splice, splice.random.choice(PAIRS)[1])


def handed_on_one_way(splice):
    _side_by_side(splice, WORKERS, rounds=1)


def plain_returns(splice):
    agent = splice.somewhere()
    for job in WORKERS:
        (child,), file = agent.delegate(job), splice.file()
        child.read(file)
        file = child.edit(file)
        agent.collect(child, f"I changed {file.path}.")
        agent.read(file)


DEFECT = two_siblings, ring_of_three, parent_and_children
LOOK_ALIKES = author_and_critic, parent_and_its_critic, handed_on_one_way, plain_returns
