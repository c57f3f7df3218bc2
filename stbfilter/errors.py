"""Errors that users are expected to meet. Each message gives the cause and the remedy."""


class StbfilterError(Exception):
    """The work failed."""

    exit_status = 1


class UsageError(StbfilterError):
    """The command line or the configuration is wrong."""

    exit_status = 2
