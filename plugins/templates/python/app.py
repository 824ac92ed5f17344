"""A Pawl plugin. Each tool is also described in plugin.toml."""

# Import everything here, at the top: no module can be loaded once the plugin is built.
import json
from collections.abc import Callable

import wit_world  # `wit_world.imports.host` has the functions for files and HTTPS.
from componentize_py_types import Err


def count(text: str) -> dict[str, object]:
    """An `Err` reaches the agent as the result's `error`."""
    if not isinstance(text, str):
        raise Err("text must be a string")
    return {"lines": len(text.splitlines()), "words": len(text.split())}


TOOLS: dict[str, Callable[..., dict[str, object]]] = {"{{id}}": count}


class WitWorld(wit_world.WitWorld):
    def tools(self) -> list[str]:
        return list(TOOLS)

    def call(self, tool: str, arguments: str) -> str:
        try:
            return json.dumps(TOOLS[tool](**json.loads(arguments)))
        except Err:
            raise
        except Exception as error:
            # Any other exception would end in a trap.
            raise Err(f"{type(error).__name__}: {error}") from error
