import pytest

from handoff_trace.dialects.messages import read_messages
from handoff_trace.model.trace import Message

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


def test_a_tools_own_list_stays_its_json():
    result = {"type": "tool_call_response", "response": [{"type": "fruit"}]}
    assert read_messages([{"parts": [result]}])[0].text == '[{"type": "fruit"}]'
