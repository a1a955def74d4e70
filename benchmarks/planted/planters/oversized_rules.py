"""A prompt whose fixed part takes 28–60% of the window."""

WINDOWS = 64_000, 128_000, 200_000, 400_000, 1_000_000
GUIDANCE = "Keep functions short. Name things for what they do. Explain each decision in the pull request.\n"
SPECIFICATION = "A receiver MUST reject a frame whose length exceeds the negotiated maximum, and SHOULD log it.\n"


def _tokens(splice):
    """Plants the least window that holds the host too, and gives the size of the text."""
    share = splice.random.uniform(0.28, 0.6)
    window = next((size for size in WINDOWS if size * (1 - share) > max(splice.host.contexts)), WINDOWS[-1])
    splice.set_window(window)
    splice.claim_every_step()
    return int(share * window)


def system_prompt(splice):
    splice.main.rule("system", GUIDANCE, _tokens(splice))


def rule_files(splice):
    tokens, count = _tokens(splice), splice.random.randint(2, 12)
    for number in range(count):
        splice.main.rule(f"packages/part{number}/AGENTS.md", GUIDANCE, tokens / count)


def tool_schemas(splice):
    goal = splice.main.context + _tokens(splice)
    while splice.main.context < goal:
        splice.main.offer(f"mcp__crm__{splice.new_id()}", "Updates one record of a customer. " * 90, record="string")


def seen_only_in_usage(splice):
    splice.events[:] = [event for event in splice.events if event.type != "rule"]
    splice.main.context += _tokens(splice)


def specification_in_the_task(splice):
    splice.main.tell("user", "Implement this specification.\n" + SPECIFICATION * 200, _tokens(splice))


def specification_attached(splice):
    name = splice.random.choice(("SPEC.md", "docs/protocol.md", "rfc9113.txt"))
    request = splice.random.choice(("Implement all of {}.", "The result must conform to every section of {}."))
    splice.main.rule(name, SPECIFICATION, _tokens(splice))
    splice.main.tell("user", request.format(name))


def long_rules_in_a_large_window(splice):
    splice.set_window(1_000_000)
    splice.claim_every_step()
    splice.main.rule("AGENTS.md", GUIDANCE, splice.random.randint(40_000, 100_000))


DEFECT = system_prompt, rule_files, tool_schemas, seen_only_in_usage
LOOK_ALIKES = specification_in_the_task, specification_attached, long_rules_in_a_large_window
