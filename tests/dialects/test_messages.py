import pytest

import handoff_trace as ht
from handoff_trace.dialects import read_trace
from handoff_trace.dialects.messages import read_messages
from handoff_trace.model.trace import Message
from handoff_trace.record.recorder import end_recordings

TEXT = {"type": "text", "text": "Look."}


@pytest.mark.parametrize(
    ("part", "media"),
    [
        ({"type": "blob", "modality": "image", "content": "QUJD"}, "QUJD"),
        ({"type": "uri", "modality": "image", "uri": "https://a.test/b.png"}, "https://a.test/b.png"),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}, "QUJD"),
        ({"type": "image", "source": {"type": "base64", "data": "QUJD"}}, "QUJD"),
        ({"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}}, "QUJD"),
        ({"type": "image"}, ""),
    ],
)
def test_media_is_no_part_of_a_messages_text(part, media):
    assert read_messages([{"role": "user", "content": [TEXT, part]}]) == (Message("user", "Look.", media=(media,)),)
    result = {"type": "tool_call_response", "id": "1", "response": [TEXT, part]}
    assert read_messages([{"parts": [result]}]) == (Message("tool", "Look.", tool_call_id="1", media=(media,)),)


def test_what_a_server_ran_itself_is_no_tool_call_and_no_reply():
    (message,) = read_messages([{"parts": [{"type": "server_tool_call", "name": "web_search"}, TEXT]}], "assistant")
    assert (message.text, message.tool_calls, "web_search" in message.reasoning) == ("Look.", (), True)


def test_a_message_that_our_prompts_repeat_is_one_object(store):
    history = []
    with ht.run("loop"), ht.task("one"):
        for turn in range(12):
            history.append({"role": "user", "content": f"{turn} " + "Look again. " * 200})
            with ht.llm_call({"model": "m", "messages": list(history)}) as call:
                call.reply("No.")
    end_recordings()
    (spans,) = store.traces(store.runs()[0].id)
    *_, earlier, later = read_trace(spans).calls
    assert later.messages[0] is earlier.messages[0]
    assert [message.text for message in later.messages] == [message["content"] for message in history]


def test_a_tools_own_list_stays_its_json():
    result = {"type": "tool_call_response", "response": [{"type": "fruit"}]}
    assert read_messages([{"parts": [result]}])[0].text == '[{"type": "fruit"}]'
