"""For plugins: reading facts out of sentences."""

from zoo.data.scene import Fact
from zoo.facts.lexicon import Lexicon, lexicon_for, load_lexicon
from zoo.facts.parsing import implied

__all__ = ["Fact", "Lexicon", "implied", "lexicon_for", "load_lexicon"]
