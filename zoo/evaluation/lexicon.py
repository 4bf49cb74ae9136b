"""For plugins: reading facts out of sentences."""

from zoo.data.sample import Fact
from zoo.facts.lexicon import Lexicon, implied, lexicon_for, load_lexicon

__all__ = ["Fact", "Lexicon", "implied", "lexicon_for", "load_lexicon"]
