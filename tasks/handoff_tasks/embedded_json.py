from handoff_trace.model.reply_json import NUMBERS_AS_TEXT, json_values, opens_json

__all__ = ["NUMBERS_AS_TEXT", "json_values", "opens_json"]
