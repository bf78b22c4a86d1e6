"""Turns the JSON Schema on stdin into the configuration reference on stdout."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

STEP = " › "
VAGUE = {"auth", "metadata", "rename", "rules", "run", "timestamps", "urls"}
INTRODUCTION = """\
# Configuration reference

<!-- Made from the configuration types by `make reference`. Edit their doc comments, not this page. -->

Every field of every kind of object. [Configuration](configuration.md#values) explains the types, and a unit in
parentheses is that of a bare number. The fields of a collector's type, and those of a function, go in its `conf`.
"""


def code(value: object) -> str:
    text = value if isinstance(value, str) and value.strip() else json.dumps(value)
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def describe(schema: Schema) -> str:
    """Its doc comment, less any pointer into the Rust code."""
    return re.sub(r"; see \[`[\w:]+`\]", "", schema.get("description", ""))


def link(title: str, label: str) -> str:
    anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
    return f"[{label}](#{anchor})"


class Reference:
    """Writes a section for each object in the schema. One that occurs in several places is written once."""

    def __init__(self) -> None:
        self.titles: dict[str, str] = {}

    def section(self, title: str, schema: Schema, level: int) -> Iterator[str]:
        below: list[str] = []
        rows = list(self.rows(title, schema, below))
        yield f"{'#' * level} {title}\n"
        if description := describe(schema):
            yield f"{description}\n"
        if rows:
            yield "\n".join(["| Field | Type | Default | Meaning |", "|---|---|---|---|", *rows, ""])
        for role, words in [("inert", "Accepted, with no effect on a run"), ("refused", "Must be off")]:
            names = [name for name, field in schema["properties"].items() if field.get("x-role") == role]
            if names := [code(name) for name in names if name not in ("kind", "id")]:
                yield f"{words}: {', '.join(names)}.\n"
        yield from below

    def nested(self, parent: str, step: str, schema: Schema, below: list[str]) -> str:
        """The title of the section for `schema`, which is added to `below` if it is new."""
        key = json.dumps([schema["properties"], schema.get("allOf")])
        if key not in self.titles:
            # The kind and the last step, unless that would be ambiguous.
            title = f"{parent.split(STEP)[0]}{STEP}{step}"
            if title in self.titles.values() or step in VAGUE:
                title = f"{parent}{STEP}{step}"
            self.titles[key] = title
            below.extend(self.section(title, schema, 3))
        return self.titles[key]

    def rows(self, title: str, schema: Schema, below: list[str]) -> Iterator[str]:
        for name, field in schema["properties"].items():
            if "x-role" in field:
                continue
            cases = [case for case in schema.get("allOf", []) if name in case["if"]["properties"]]
            when = field.get("x-when", {})
            is_required = name in schema.get("required", []) or when.get("required")
            default = code(field["default"]) if "default" in field else "required" if is_required else ""
            if name == "id" and STEP not in title:
                default = "the file's stem"
            meaning = describe(field)
            if when:
                meaning += f" Only if `{when['field']}` is {' or '.join(map(code, when['values']))}."
            if cases:
                kind, meaning = "choice", "<br>".join(self.variant(title, name, case, below) for case in cases)
            else:
                kind = self.type_of(title, name, field, below)
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in [code(name), kind, default, meaning]) + " |"

    def variant(self, title: str, tag: str, case: Schema, below: list[str]) -> str:
        name, *others = case["if"]["properties"][tag]["enum"]
        schema, label = case["then"], code(name)
        owner = title.split(STEP)[-1] if STEP in title else ""
        step = f"{owner}.{tag}: {name}" if owner and tag in ("type", "id") else f"{tag}: {name}"
        fields = schema["properties"]
        if list(fields) == ["conf"] and "properties" in fields["conf"]:
            label = link(self.nested(title, step, fields["conf"], below), label)
        elif fields:
            label = link(self.nested(title, step, schema, below), label)
        also = f" (also {', '.join(map(code, others))})" if others else ""
        return f"{label}{also}: {describe(schema)}".removesuffix(": ")

    def type_of(self, title: str, name: str, field: Schema, below: list[str]) -> str:
        if "items" in field:
            return f"list of {self.type_of(title, name, field['items'], below)}"
        if "properties" in field:
            return link(self.nested(title, name, field, below), "object")
        if "enum" in field:
            return ", ".join(map(code, field["enum"]))
        return str(field.get("x-type") or field["type"])


def main() -> None:
    kinds = {name: schema for name, schema in json.load(sys.stdin.buffer)["$defs"].items() if name != "object"}
    reference = Reference()
    parts = [INTRODUCTION, ", ".join(link(name, name) for name in kinds) + "\n"]
    for name, schema in kinds.items():
        parts.extend(reference.section(name, schema, 2))
    sys.stdout.buffer.write("\n".join(parts).encode())


if __name__ == "__main__":
    main()
