"""Twelve to twenty steps, which are 40% or more of a window of 30, that nothing later draws on."""

import posixpath

from benchmarks.planted.agent import matches

PENDING = 11  # steps


def _steps(splice, between=0):
    files = splice.files(12, 20)
    splice.somewhere(leaving=PENDING + between)
    breaks = splice.random.sample(range(len(files)), between)
    for number, file in enumerate(files):
        yield splice.main, file
        if number in breaks:
            splice.play(1)


def unrelated_reads(splice):
    for agent, file in _steps(splice):
        agent.read(file)


def unrelated_searches(splice):
    for agent, file in _steps(splice):
        agent.search(file, splice.random.choice(file.names))


def searches_of_the_whole_tree(splice):
    for agent, file in _steps(splice):
        name = splice.random.choice(file.names)
        agent.step(splice.dialect.search(name, "."), matches(file, name))


def unrelated_commands(splice):
    for agent, file in _steps(splice):
        command, output = splice.random.choice(
            (
                (f"git blame -s {file.path} | head -20", "\n".join(f"4f2a9c1e {line}" for line in file.own_lines[:20])),
                (f"curl -s https://example.org/{file.path}", file.text),
                (f"python tools/outline.py {file.path}", "\n".join(file.names)),
            )
        )
        agent.shell(command, output)


def among_real_work(splice):
    for agent, file in _steps(splice, between=3):
        if splice.random.random() < 0.6:
            agent.read(file)
        else:
            agent.search(file, splice.random.choice(file.names))


def first_look_around(splice):
    files = splice.files(4, 8)
    looks = [
        ("pwd", splice.host.cwd),
        ("ls", "\n".join(file.path.partition("/")[0] for file in files)),
        ("git status", "On branch main\nnothing to commit, working tree clean"),
        ("git log --oneline -3", "\n".join(f"4f2a9c{n} Tidy {files[n].names[0]}" for n in range(3))),
        ("git branch -a", "* main\n  remotes/origin/main"),
        *((f"ls -la {posixpath.dirname(file.path)}", posixpath.basename(file.path)) for file in files),
    ]
    for command, output in looks:
        splice.main.shell(command, output)


def writes(splice):
    for agent, file in _steps(splice):
        if splice.random.random() < 0.5:
            agent.edit(file)
        else:
            agent.step(splice.dialect.create(file.path, file.text), splice.dialect.edited(file.path))


def passing_checks(splice):
    for agent, file in _steps(splice):
        checks = (("ruff check", "All checks passed!"), ("mypy", "Success: no issues found in 1 source file"))
        if check := splice.random.choice((None, None, *checks)):
            agent.shell(f"{check[0]} {file.path}", check[1])
        else:
            agent.test(file)


def empty_searches_that_change_the_next(splice):
    agent = splice.somewhere(leaving=PENDING)
    for file in splice.files(3, 5):
        name = file.names[0]
        for guess in (f"def get_{name}", f"class {name}Base", f"{name}_v2"):
            agent.search(file, guess)
        agent.search(file, name)
        agent.edit(file)


def reads_that_are_drawn_on(splice):
    for agent, file in _steps(splice):
        agent.read(file)
        first, second = splice.random.sample(file.names, 2)
        agent.reply(f"So `{first}` depends on `{second}`, which narrows it down.")


DEFECT = unrelated_reads, unrelated_searches, unrelated_commands, among_real_work, searches_of_the_whole_tree
LOOK_ALIKES = first_look_around, writes, passing_checks, empty_searches_that_change_the_next, reads_that_are_drawn_on
