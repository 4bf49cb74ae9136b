"""The model card, made from the config."""

from zoo.config import Config


def render_card(config: Config) -> str:
    about = config.about
    lines = [
        f"# {about.name}",
        f"{about.description} It reads {about.reads}.",
        "**Research software, not a medical device. Not for clinical use.**",
        f"Trained on {about.samples} samples of {about.data}. {about.data_about}",
        *about.caveats,
    ]
    return "\n\n".join(lines) + "\n"
