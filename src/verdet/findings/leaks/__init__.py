"""Is the test data really other data than the dev data? The ids tell, and so do the scores."""

from verdet.messages import InputError, Text

# How unlikely a likeness of dev and test data must be before it is taken for a copy.
CHANCE = 1e-6


def refusal(cause: Text, code: str = "same-data") -> InputError:
    return InputError(
        Text(
            "{cause} A verdict needs data that did not choose the threshold; verdet split makes such sets.", cause=cause
        ),
        code,
    )
