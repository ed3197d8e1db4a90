"""Converts a pydantic JSON schema to the subset that providers accept with `strict: true`."""

from typing import Any

_COPIED_KEYWORDS = ("type", "enum", "const", "description")
# Strict mode rejects these. They move to the description, and pydantic enforces them on the reply.
_CONSTRAINT_KEYWORDS = ("minLength", "maxLength", "minItems", "maxItems", "minimum", "maximum", "pattern")


def make_strict(schema: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:  # strict mode allows no sibling keyword
        return {"$ref": schema["$ref"]}
    strict = {keyword: schema[keyword] for keyword in _COPIED_KEYWORDS if keyword in schema}
    if constraints := [f"{keyword}: {schema[keyword]}" for keyword in _CONSTRAINT_KEYWORDS if keyword in schema]:
        strict["description"] = f"{schema.get('description', '')} ({', '.join(constraints)})".strip()
    for keyword in ("properties", "$defs"):
        if keyword in schema:
            strict[keyword] = {name: make_strict(child) for name, child in schema[keyword].items()}
    if "properties" in schema:
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    if "items" in schema:
        strict["items"] = make_strict(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [make_strict(child) for child in schema["anyOf"]]
    return strict
