"""The one error that users can mend."""


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the remedy, and is shown as it is."""
