"""From a video's narration to timed sentences, which a person reviews before they are imported."""
