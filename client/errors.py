"""The error that a user can act on. It is one sentence, shown without a traceback."""


class UserError(Exception):
    """Bad input or a bad set-up."""


def described(error: OSError) -> str:
    return f"{error.filename or 'Cannot go on'}: {(error.strerror or str(error)).lower()}."
