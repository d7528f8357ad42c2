"""The OpenAPI description as a plain page, with no script and nothing from outside."""

from typing import Any

from jinja2 import Environment, PackageLoader


def render_api_docs(description: dict[str, Any]) -> str:
    """Return the HTML page for an OpenAPI `description`."""
    templates = Environment(loader=PackageLoader("morphscan.service", "page"), autoescape=True)
    return templates.get_template("api.html").render(api=description)
