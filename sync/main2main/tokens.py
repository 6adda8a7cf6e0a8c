"""Where a forge's token is found, and how it is kept from the programs that we start."""

import os
import re

VARIABLES = ("MAIN2MAIN_TOKEN", "GITHUB_TOKEN")


def without_tokens() -> dict[str, str]:
    """The environment, less the tokens. Workflows often hand one out under further names, or inside a URL."""
    secrets = [re.escape(secret) for name in VARIABLES if (secret := os.environ.get(name, "").strip())]
    return {
        name: value
        for name, value in os.environ.items()
        if name not in VARIABLES and not any(re.search(rf"(?<!\w){secret}(?!\w)", value) for secret in secrets)
    }
