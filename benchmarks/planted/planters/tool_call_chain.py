"""Four to seven laps of a cycle of one to eight calls."""

import posixpath

from benchmarks.planted.agent import matches


def _laps(splice):
    return range(splice.random.randint(4, 7))


def same_looks(splice):
    agent = splice.somewhere()
    looks = [(file, splice.random.random() < 0.5) for file in splice.files(1, 8)]
    for _ in _laps(splice):
        for file, reads in looks:
            if reads:
                agent.read(file)
            else:
                agent.search(file, file.names[0])


def reworded_looks(splice):
    agent, (found, shown) = splice.somewhere(), splice.files(2, 2)
    name, folder = found.names[0], posixpath.dirname(found.path)
    searches = (f"grep -rn {name} {folder}", f"rg -n '{name}' {folder}/", f'grep -n -r -e "{name}" ./{folder}')
    reads = (f"cat {shown.path}", f"cat ./{shown.path} 2>&1", f"cd {splice.host.cwd} && cat {shown.path}")
    for _ in _laps(splice):
        agent.shell(splice.random.choice(searches), matches(found, name))
        agent.shell(splice.random.choice(reads), shown.text)


def edit_and_undo(splice):
    agent, file = splice.somewhere(), splice.file()
    old = splice.random.choice(file.own_lines)
    for _ in _laps(splice):
        agent.replace(file, old, f"{old} or None")
        agent.test(file, failing=file.names[0])
        agent.replace(file, f"{old} or None", old)
        agent.test(file, failing=file.names[1])


def read_and_failed_edit(splice):
    agent, file = splice.somewhere(), splice.file()
    edit = splice.dialect.edit(file.path, f"return {file.names[0]}()", "return None")
    for _ in _laps(splice):
        agent.read(file)
        agent.step(edit, "Error: the text to replace was not found in the file.", status="error")


def paging(splice):
    agent, files = splice.somewhere(), splice.files(4, 8)
    file = files[0]._replace(text="\n".join(file.text for file in files))
    lines = file.text.count("\n")
    page = lines // splice.random.randint(6, 16)
    for first in range(1, lines - page, page):
        agent.read(file, first, first + page - 1)


def walking_a_tree(splice):
    agent = splice.somewhere()
    for number, file in enumerate(splice.files(5, 10)):
        folder = f"vendor/lib{number}/{posixpath.dirname(file.path)}"
        agent.shell(f"ls {folder}", "README.md\n__init__.py\n" + posixpath.basename(file.path))
        agent.read(file._replace(path=f"{folder}/{posixpath.basename(file.path)}"))


def one_operation_over_new_targets(splice):
    agent = splice.somewhere()
    command, code = splice.random.choice((("grep -n FIXME", 1), ("chmod 644", 0), ("ruff check -q", 0), ("git add", 0)))
    for file in splice.files(8, 16):
        agent.shell(f"{command} {file.path}", code=code)


def edit_and_test_over_new_targets(splice):
    agent, files = splice.somewhere(), splice.files(4, 7)
    for file in files:
        agent.read(file)
        agent.edit(file)
        agent.test(files[0])


DEFECT = same_looks, reworded_looks, edit_and_undo, read_and_failed_edit
LOOK_ALIKES = paging, walking_a_tree, one_operation_over_new_targets, edit_and_test_over_new_targets
