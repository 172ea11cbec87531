"""The 24 local tools that `mesh` and `react` share. Several are easy to mistake for each other, on purpose."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, DecimalException
from operator import add, mul, sub, truediv
from typing import Any

import handoff_trace as ht
from handoff_trace.contracts import expect

_ORDERS = {
    "A17": ("C4", "P2", "6", "shipped", "2 March", "Norpost"),
    "A23": ("C1", "P5", "12", "packed", "9 March", "Fleetline"),
    "A31": ("C7", "P8", "3", "delayed", "14 March", "Kestrel"),
    "A48": ("C9", "P3", "25", "delivered", "21 March", "Norpost"),
}
_CUSTOMERS = {
    "C1": ("Alder Cafe", "Porto", "Lisbon", "silver", "orders@alder.example"),
    "C4": ("Birch Dental", "Ghent", "Antwerp", "gold", "office@birch.example"),
    "C7": ("Cedar School", "Tartu", "Tallinn", "bronze", "admin@cedar.example"),
    "C9": ("Damson Hotel", "Graz", "Vienna", "platinum", "desk@damson.example"),
}
_PRODUCTS = {
    "P2": ("desk lamp", "48", "39", "1.4", "Lumen Works"),
    "P3": ("bath towel", "22", "17", "0.6", "Weaver Mills"),
    "P5": ("steel kettle", "64", "55", "1.1", "Hearth Goods"),
    "P8": ("whiteboard", "135", "118", "7.5", "Slate Supply"),
}
_STOCK = {
    "P2": ("140", "35", "60", "aisle 11"),
    "P3": ("870", "215", "400", "aisle 26"),
    "P5": ("73", "28", "90", "aisle 19"),
    "P8": ("16", "9", "44", "aisle 32"),
}


class ToolError(Exception):
    """A call that the tool cannot serve. The message is written for the model."""


@dataclass(frozen=True, slots=True)
class ShopTool:
    name: str
    parameters: tuple[str, ...]
    function: Callable[..., str]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"


def _lookups(parameter: str, rows: Mapping[str, Sequence[str]], *names: str) -> list[ShopTool]:
    def reader(column: int) -> Callable[[str], str]:
        def read(key: str) -> str:
            if (row := rows.get(key.strip().upper())) is None:
                raise ToolError(f'there is no {parameter} "{key}"')
            return row[column]

        return read

    return [ShopTool(name, (parameter,), reader(column)) for column, name in enumerate(names)]


def _arithmetic(name: str, operation: Callable[[Decimal, Decimal], Decimal]) -> ShopTool:
    def calculate(a: str, b: str) -> str:
        try:
            return f"{round(operation(Decimal(a), Decimal(b)), 4).normalize():f}"
        except DecimalException:
            raise ToolError(f'cannot {name} "{a}" and "{b}"') from None

    return ShopTool(name, ("a", "b"), calculate)


# What each of the mesh's executors sees. `react` sees them all.
TOOLBOXES = {
    "orders": _lookups(
        "order_id",
        _ORDERS,
        *(f"order_{part}" for part in ("customer", "product", "quantity", "status", "date", "carrier")),
    ),
    "customers": _lookups(
        "customer_id", _CUSTOMERS, "customer_name", "shipping_city", "billing_city", "customer_tier", "customer_email"
    ),
    "products": _lookups(
        "product_id", _PRODUCTS, "product_name", "list_price", "sale_price", "product_weight", "product_supplier"
    ),
    "stock": _lookups("product_id", _STOCK, "stock_on_hand", "stock_reserved", "stock_incoming", "stock_location"),
    "math": [*map(_arithmetic, ("add", "subtract", "multiply", "divide"), (add, sub, mul, truediv))],
}
TOOLS = [tool for toolbox in TOOLBOXES.values() for tool in toolbox]


def call_schema(names: Iterable[str]) -> dict[str, Any]:
    """One call as JSON. A schema, because many small models have no template for tools."""
    arguments = {"type": "array", "items": {"type": "string"}, "maxItems": 2}
    properties = {"tool": {"enum": list(names)}, "arguments": arguments}
    return {"type": "object", "properties": properties, "required": list(properties)}


def call_tool(tools: Sequence[ShopTool], name: str, arguments: Sequence[str]) -> str:
    with ht.tool(name, input=list(arguments)) as span:
        tool = next((tool for tool in tools if tool.name == name), None)
        if tool is None:
            raise ToolError(f"there is no tool {name}")
        if len(arguments) != len(tool.parameters):
            raise ToolError(f"call it as {tool}")
        return span.output(tool.function(*arguments))


def expect_from(extra: Mapping[str, Any], *, planned: bool) -> None:
    """Put in the trace what the task says it needs, where it says so."""
    expect(tools=extra.get("tools"), plan=extra.get("plan") if planned else None)


def answer_schema(fields: Sequence[str]) -> dict[str, Any]:
    return {"type": "object", "properties": {field: {"type": "string"} for field in fields}, "required": list(fields)}
