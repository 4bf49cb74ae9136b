"""For plugins: reading facts out of sentences."""

from zoo.data.scene import Fact
from zoo.facts.lexicon import Lexicon, LexiconFile, lexicon_for, load_lexicon
from zoo.facts.parsing import implied

__all__ = ["Fact", "Lexicon", "LexiconFile", "implied", "lexicon_for", "load_lexicon"]
