"""What is known of each living community, and when its silence means that it has died."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

# A community is silent in a window where it has under this share of its usual part of the edges.
SILENT = 0.1
# It dies only once this many edge ends have failed to come...
MISSED_ENDS = 10
# ...for this many steps in a steady stream, and up to the second figure in one that swings, though
# there a fortnight (in seconds) is always enough...
PATIENCE, LONG_ABSENCE = (1.5, 200.0), 14 * 86_400
# ...for more than a weekend (in seconds) where several are silent together, or most of the activity...
WEEKEND, MOST = 3 * 86_400, 0.55
# ...and for this many times the longest silence that it has come back from.
LONGER_THAN_BEFORE = 1.5
USUAL_RATE = 0.2


@dataclass(frozen=True)
class Roster:
    """One entry for each community, in label order."""

    ids: np.ndarray
    announced: np.ndarray  # large and solid enough to have events
    mature: np.ndarray  # a change in it is news, and no longer a correction
    proven: np.ndarray  # it has been dense enough to rule out chance
    age: np.ndarray  # in steps
    baseline: np.ndarray  # its size at its last event
    peak: np.ndarray  # its recent largest size
    churn: np.ndarray  # recent comings that goings made up for
    usual: np.ndarray  # its usual share of a snapshot's edge ends
    silence: np.ndarray  # in steps
    silent_seconds: np.ndarray
    missed: np.ndarray
    longest_silence: np.ndarray

    @classmethod
    def blank(cls, count: int = 0) -> Roster:
        return cls(np.full(count, -1), *np.zeros((3, count), bool), *np.zeros((9, count)))

    def continued(self, forebears: np.ndarray) -> Roster:
        """A copy in the order of `forebears`, with a blank entry where that is -1."""
        blank = Roster.blank(1)
        columns = (np.concatenate([getattr(one, f.name) for one in (self, blank)]) for f in fields(self))
        return Roster(*(column[forebears] for column in columns))

    def heard(self, ends: np.ndarray, total: float, elapsed: float, seconds: float = 0.0) -> Roster:
        """After a snapshot with `total` edge ends, of which each community had `ends`."""
        expected = self.usual * total
        silent = (ends < SILENT * expected) & self.announced
        return replace(
            self,
            usual=np.where(
                silent, self.usual, self.usual + USUAL_RATE * elapsed * (ends / total - self.usual)
            ),
            silence=(self.silence + elapsed) * silent,
            silent_seconds=(self.silent_seconds + seconds) * silent,
            missed=(self.missed + expected) * silent,
            longest_silence=np.maximum(self.longest_silence, self.silence * ~silent),
        )

    def dead(self, trust: float) -> np.ndarray:
        unruly = min(PATIENCE[0] / trust**2, PATIENCE[1])
        patience = np.where(self.silent_seconds < LONG_ABSENCE, unruly, PATIENCE[0])
        habit = np.minimum(LONGER_THAN_BEFORE * self.longest_silence, PATIENCE[1])
        silent = self.silence > 0
        off_hours = silent.sum() > 1 or self.usual[silent].sum() > MOST
        resting = off_hours & (self.silent_seconds > 0) & (self.silent_seconds <= WEEKEND)
        return (self.silence > np.maximum(patience, habit)) & (self.missed >= MISSED_ENDS) & ~resting
