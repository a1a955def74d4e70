"""The error that a user can act on. It is one sentence, shown without a traceback."""


class UserError(Exception):
    """Bad input or a bad set-up."""


def described(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or 'Cannot go on'}: {(error.strerror or str(error)).lower()}."
    return str(error) if isinstance(error, UserError) else f"There is an error in stallwatch: {error!r}."
