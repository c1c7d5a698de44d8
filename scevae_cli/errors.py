"""The error that the command reports in one line, with exit status 2."""


class UserError(ValueError):
    """A problem with the user's input or settings. The message names the cause and the remedy."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
