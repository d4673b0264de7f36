"""A reply as it is written, and a guess at how it goes on."""

from dataclasses import dataclass, field
from random import Random

from darapti.engine.model import MARK
from darapti.engine.tree import Tokens

LONGEST_DRAFT = 8
_MATCHES = (12, 8, 5, 3, 2, 1)
_LEAST_CHANCE = 0.15


@dataclass
class Reply:
    id: int
    prompt: Tokens
    budget: int
    random: Random
    """Its nth number chooses the nth token."""
    tokens: list[int] = field(default_factory=list)
    """Without marks, and without the token that ended the reply."""
    finished: bool = False
    """The model ended the reply itself, within the budget."""
    mark: int = 0
    """What edits see on each token that the reply writes."""
    _draws: list[float] = field(default_factory=list)

    def draw(self, ahead: int = 0) -> float:
        """The random number for the next token or a later one, however often it is asked for."""
        while len(self._draws) <= len(self.tokens) + ahead:
            self._draws.append(self.random.random())
        return self._draws[len(self.tokens) + ahead]

    @property
    def over(self) -> bool:
        return self.finished or len(self.tokens) >= self.budget

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.tokens)

    @property
    def marked(self) -> Tokens:
        """The prompt and the reply so far, as a pass takes them."""
        return (*self.prompt, *(token + self.mark * MARK for token in self.tokens))

    @property
    def unmarked(self) -> list[int]:
        return [token % MARK for token in self.prompt] + self.tokens

    def draft(self) -> list[tuple[int, float]]:
        """What followed the last time that the text ended as it does now. Each token comes with a
        rough chance that the draft is right up to there, which grows with the match."""
        text = "".join(map(chr, self.unmarked))
        for match in _MATCHES:
            if (start := text.rfind(text[-match:], 0, -1)) >= 0:
                break
        else:
            return []
        draft, chance = [], 1.0
        for matched, token in enumerate(text[start + match :][:LONGEST_DRAFT], match):
            if (chance := chance * matched / (matched + 2)) < _LEAST_CHANCE:
                break
            draft.append((ord(token), chance))
        return draft
