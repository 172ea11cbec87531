import copy
import json
import random
import re
import shlex
import string
import sys
from typing import Annotated, TypedDict
from urllib.parse import quote

import pytest
from langgraph.graph import START, StateGraph

import handoff_trace as ht
from handoff_trace.record import scope
from handoff_trace.record.privacy import spans as masking
from handoff_trace.record.privacy.masker import Masker
from handoff_trace.record.privacy.shapes import may_hold_secret
from handoff_trace.record.privacy.spans import SpanMasker
from handoff_trace.spans import keys
from handoff_trace.spans.masks import holds_mask
from handoff_trace.spans.span import Event, Link, Span
from handoff_trace.store.reader import Store
from tests.record.privacy import samples
from tests.record.reading import by_name, findings, given, journal_text, output, spans

GLYPHS = re.compile("[\u2880-\u28ff]+")


def made_up(length, seed=0):
    return "q7" + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length - 2))


BODY = made_up(40)


@pytest.fixture(autouse=True)
def no_rules():
    yield
    masking.rules.clear()


def span_with(attributes, **fields):
    return Span(run_id="r", trace_id="t", span_id="s", name="n", start_ns=0, attributes=attributes, **fields)


def masked(text, masker=None):
    return (masker or SpanMasker())(span_with({keys.OUTPUT: text})).attributes[keys.OUTPUT]


def masked_json(value, masker=None):
    return json.loads((masker or SpanMasker())(span_with({"any": json.dumps(value)})).attributes["any"])


SETTINGS = [
    "use sk-{} now",
    "use sk-proj-{} now",
    "sk-ant-api03-{}",
    "ghp_{}",
    "(hf_{})",
    "https://example.com/v1?key=AIza{}&alt=json",
    "Authorization: Bearer {}",
    "curl -H 'authorization: Basic {}'",
    "postgres://app:{}@db/orders",
    "DB_PASSWORD={}\nDEBUG=1",
    "password: {}.",
    '{{"api_key": "{}", "n": 1}}',
    "{{'client_secret': '{}'}}",
    '{{\\"token\\": \\"{}\\"}}',
    "escaped\\nsk-{}",
    "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_secret_is_masked_and_what_is_around_it_is_not(setting):
    for stored in (masked(setting.format(BODY)), masked_json({"a": [setting.format(BODY)]})["a"][0]):
        assert GLYPHS.sub(lambda mask: "#" * len(mask[0]), stored) == setting.format("#" * 40)


def test_every_listed_prefix_and_name_is_found():
    prefixes = (
        "sk_live_ rk_test_ gho_ github_pat_ glpat- xoxb- xai- pplx- tvly- lsv2_ gsk_ npm_ eyJhbGciOiJIUzI1NiJ9.eyJ"
    )
    names = "passwd PassPhrase apikey ACCESS_KEY private-key secret auth_token token Cookie authorization"
    signs = ("=", ": ", " = ", '":"', '\\":\\"', "' : '")
    texts = [prefix + BODY for prefix in prefixes.split()] + [f"bearer {BODY}", f"AKIA{BODY[:16].upper()}"]
    texts += [f"{name}{sign}{BODY}" for name in names.split() for sign in signs]
    assert [text for text in texts if not GLYPHS.fullmatch(masked(text)[-16:])] == []


@pytest.mark.parametrize(
    "text",
    [
        "Reset your password: click the link that we sent.",
        "The password is too short, and the secret: patience.",
        "max_tokens=512, token_count: 1234567890123456, tokens: [1, 2]",
        "pip install sk-learn-is-a-great-library; a task-12345678901234567890",
        "from huggingface_hub import hf_hub_download_with_retries",
        "The bearer of this letter. Bearer authentication is on.",
        'api_key=os.environ["KEY"], password=getpass(), api_key="<your key>", password="${PASSWORD}"',
        "https://example.com:8080/users/@me, 550e8400-e29b-41d4-a716-446655440000",
        "client = OpenAI(api_key=api_key, token=self.token)\npassword = getpass('Password: ')",
        "def login(user: str, password: str, api_key: str | None = None): ...",
        "Pass --password PASSWORD, or use the --token option. export OPENAI_API_KEY=your-api-key",
        '"required": ["password", "username"], ["Cookie", "CookieJar"]',
        "cache_key=a1b2c3d4e5, PRIMARY_KEY=order_2024a, the first_pass: draft",
        'BRANCH_KEY = "release/notes"; POSTGRES_PASSWORD: ${DB_PASSWORD}, privateKey: Uint8Array',
        "issueToken: (context) => 1; asks for a token (0.22ms); [Token Exchange](https://example.com/rfc8693)",
        "next token: hello, authorization: approved, cookie: chocolate",
    ],
)
def test_ordinary_text_is_no_secret(text):
    assert masked(text) == text


@pytest.mark.parametrize("name", ["API key", "access key", "Secret Key", "private key"])
def test_a_key_is_masked_under_a_name_of_two_words(name):
    assert BODY[:5] not in masked(f"The {name}: {BODY}")


def test_a_field_is_masked_by_its_name_and_look():
    kept = {
        "max_tokens": 512,
        "token": "hello",
        "secret": "the butler did it",
        "password_hint": "a pet",
        "authorization": "approved",
        "properties": {"password": {"type": "string"}},
        "api_key": None,
    }
    secret = {
        "password": "admin",
        "X-Api-Key": "abc",
        "refreshToken": BODY,
        "Cookie": "sid=a1b2c3; x=1",
        "passwd": 4711,
    }
    stored = masked_json(kept | secret)
    assert {name: stored[name] for name in kept} == kept
    assert all(GLYPHS.fullmatch(stored[name]) and len(stored[name]) == len(str(secret[name])) for name in secret)


def test_equal_secrets_stay_equal_and_different_ones_different():
    masker = SpanMasker()
    keys_ = [f"sk-{BODY}{last}" for last in string.ascii_letters]
    stored = masked_json(keys_, masker)
    assert len(set(stored)) == len(keys_)
    assert masked_json({"api_key": keys_[0]}, masker) == {"api_key": stored[0]}
    assert masked(f"Bearer {keys_[0]}", masker) == f"Bearer {stored[0]}"
    assert masked(keys_[0]) != stored[0]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("mark", ["", "...", " [truncated]"])
def test_a_cut_anywhere_is_the_same_cut_of_the_masked_text(setting, mark):
    text = f"First {setting.format(BODY)} and then the rest."
    key = random.Random(0).randbytes(16)
    for place in range(1, len(text)):
        masker = SpanMasker(key)
        whole = masked(text, masker)
        assert masked(text[:place] + mark, masker) == whole[:place] + mark
        assert masked(mark + text[place:], masker) == mark + whole[place:]


def test_a_cut_through_a_secret_is_reported_with_its_true_lengths_and_leaks_no_head(store):
    plan = f"Call the billing API with sk-{BODY} and refund the order."
    with ht.run("r"):
        ht.step("executor")(len)(ht.handoff(ht.step("planner")(lambda: plan)(), lambda text: text[:36]))
    assert [(f.kind, f.severity, f.produced_chars, f.seen_chars) for f in findings(store)] == [
        ("truncated", "loss", len(plan), 36)
    ]
    assert BODY[:5] not in journal_text(store)


def test_masking_makes_no_finding_and_hides_none(store, tmp_path, monkeypatch):
    key, prose = f"sk-{BODY}", "Refund order 7 through the billing API, then tell the customer."
    boundaries = [
        ("tr0ub4dor&3", lambda secret: {"password": secret}),
        ({"password": "c0rrect-h0rse"}, lambda login: f"Log in with {login['password']}."),
        ({"password": "hunter22"}, lambda login: {"password": "hunter23"}),
        ({"password": "swordfish99"}, lambda login: login["password"][:5]),
        ({"password": "swordfish99"}, lambda login: {"password": login["password"][:5]}),
        ({"api_key": key, "plan": prose}, json.dumps),
        ({"api_key": key, "plan": prose}, lambda state: json.dumps(state)[:30]),
        ([key, key[:-1] + "0"], lambda both: [both[0], both[0]]),
        (key, lambda text: text[:20]),
        (key, lambda text: text[-20:]),
        (f"{key} {prose} {key}", lambda text: f"{text[:25]}...{text[-25:]}"),
        (f"{prose} {key}", lambda text: text[:-8]),
    ]

    def found(folder):
        with ht.run("r", store=folder):
            for number, (value, boundary) in enumerate(boundaries):
                with ht.task(str(number)):
                    ht.handoff(value, boundary)
                with ht.task(f"{number}, inferred"):
                    arrived = boundary(ht.step("producer")(copy.copy)(value))
                    with ht.step("consumer", input=arrived), ht.llm_call({"prompt": f"Do this: {arrived}\nAnswer."}):
                        pass
        return [(f.task, f.kind, f.severity, f.produced_chars, f.seen_chars) for f in findings(Store(folder))]

    with_masking = found(store.folder)
    assert not re.search(f"h0rse|hunter|swordf|{BODY[:5]}|{BODY[-5:]}", journal_text(store))
    monkeypatch.setattr(SpanMasker, "__call__", lambda self, span: span)
    assert with_masking == found(tmp_path / "unmasked")
    assert len(with_masking) > 8


@pytest.mark.parametrize("password", ["tr0ub4dor", "swordfish"])
def test_a_text_that_was_stored_before_its_secret_was_known_is_masked_from_then_on(password):
    masker, text = SpanMasker(), f"Log in with {password} and look around."
    assert masked(text, masker) == text
    mask = masked_json({"password": password}, masker)["password"]
    assert masked(text, masker) == text.replace(password, mask) != text


def test_a_known_secret_is_masked_as_json_text_and_urls_spell_it():
    masker, password = SpanMasker(), 'p@"sä/1'
    mask = masked_json({"password": password}, masker)["password"]
    assert json.loads(masked(json.dumps({"typed": password}), masker)) == {"typed": mask}
    assert masked(f"GET /login/{quote(password, '')}", masker) == f"GET /login/{mask}"


def test_a_short_word_that_begins_a_secret_stays_readable_by_itself():
    masker = SpanMasker()
    assert "main" not in masked("api_key=mainX7k2Lq9Zp4Vb8Nw3", masker)
    assert (masked("main", masker), GLYPHS.sub("#", masked("main...", masker))) == ("main", "#...")


def test_a_weak_password_does_not_mask_everyday_words():
    masker = SpanMasker()
    masked_json([{"password": "user1234"}, {"password": "postgres"}, {"password": "Summer2024"}], masker)
    words = [{"role": "user", "content": "Is postgres down since Summer?"}, "2024"]
    assert masked_json(words, masker) == words


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "STRIPE_KEY", "DB_PASS", "AZURE_OPENAI_KEY", "SECRET_KEY_BASE"])
def test_a_setting_is_masked_under_its_name_and_from_the_environment_whenever_it_is_set(name, monkeypatch):
    assert GLYPHS.sub("#", masked(f"{name}={BODY}\n")) == f"{name}=#\n"
    assert GLYPHS.fullmatch(masked_json({name: BODY})[name])
    monkeypatch.delenv(name, raising=False)
    masker = SpanMasker()
    assert masked(f"the key {BODY}", masker) == f"the key {BODY}"
    monkeypatch.setenv(name, BODY)
    assert GLYPHS.sub("#", masked(f"the key {BODY}", masker)) == "the key #"


def test_a_secret_that_replaces_a_variables_value_is_masked(monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", "")
    masker = SpanMasker()
    assert masked(f"the key {BODY}", masker) == f"the key {BODY}"
    monkeypatch.setenv("STRIPE_KEY", BODY)
    assert GLYPHS.sub("#", masked(f"the key {BODY}", masker)) == "the key #"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("PGPASSWORD", "correct horse battery", "correct horse battery"),
        ("DATABASE_URL", "postgres://app:k3Xw2pLq@db/orders", "k3Xw2pLq"),
        ("GITHUB_PAT", BODY, BODY),
        ("SSH_KEY_PATH", "/home/ada/.ssh/id_ed25519", None),
        ("TLS_KEY", "/etc/ssl/site2024.pem", None),
        ("TOKENIZERS_PARALLELISM", "bert-base-1024", None),
        ("NEXT_PUBLIC_KEY", BODY, None),
        ("POSTGRES_PASSWORD", "postgres", None),
    ],
)
def test_which_variables_hold_secrets(name, value, secret, monkeypatch):
    monkeypatch.setenv(name, value)
    assert GLYPHS.sub("#", masked(f"we have {secret or value} here")) == f"we have {'#' if secret else value} here"


@pytest.mark.parametrize(
    ("line", "stored"),
    [
        ("python app.py -p hunter2 --secret 'a b'", "python app.py -p # --secret #"),
        ("python app.py -pS3cret --token=abc --db-pass x", "python app.py -p# --token=# --db-pass #"),
        ("sh -c 'mysql -p swordfish'", "sh -c mysql -p #"),
        ("python app.py -p 8080 -p prod -p data/in.csv -p 'Plan my whole day' --max-tokens 500 --sort-key name", None),
        ("python -m pytest -p xdist.plugin2 -p no:cacheprovider", None),
    ],
)
def test_a_commands_secret_arguments_are_masked(line, stored):
    sealed = json.dumps({"command": {"line": line, "folder": "/"}})
    kept = json.loads(SpanMasker()(span_with({keys.RUN_COMMAND: sealed})).attributes[keys.RUN_COMMAND])["command"]
    assert GLYPHS.sub("#", " ".join(shlex.split(kept["line"]))) == stored if stored else kept["line"] == line


def test_every_part_of_a_span_is_masked_and_counted():
    key = f"sk-{BODY}"
    attributes = {"list": (key,), "bytes": key.encode(), "map": {key: 1}, "http.request.header.cookie": ["a=1b2c3d4"]}
    span = span_with(
        attributes,
        status_message=key,
        events=(Event("exception", 0, {"exception.message": key}),),
        links=(Link("t", "s", {"why": key}),),
        resource={"process.command_args": ["--key", key]},
    )
    stored = SpanMasker()(span)
    assert BODY[:4] not in repr(stored)
    assert "1b2c3d4" not in repr(stored)
    assert stored.attributes[keys.MASKED] == 7


def test_secrets_reach_neither_the_disk_nor_a_listener(store):
    heard = []
    with ht.run("r", settings={"api_key": BODY}):
        scope.current().recording.recorder.listeners.append(heard.append)
        with ht.llm_call({"model": "m", "prompt": f"sk-{made_up(30, 1)}", "api_key": "plain"}) as call:
            call.reply(f"Bearer {made_up(30, 2)}")
        with pytest.raises(ValueError, match="sk-"), ht.step("s", input={"raw": f"password={made_up(9, 3)}".encode()}):
            raise ValueError(f"bad key sk-{made_up(30, 4)}")
    for text in (journal_text(store), repr(heard)):
        assert not re.search("q7|plain", text)
    marked = [span for span in spans(store) if span.attributes.get(keys.STEP_ROLE) != "function"]
    assert [bool(span.attributes[keys.MASKED]) for span in marked] == [True] * 3


def test_users_rules_are_patterns_or_functions(store, monkeypatch):
    monkeypatch.setenv("HANDOFF_TRACE_MASK", r"\bMRN\d+")
    ht.init(mask=[r"account (\d+)", lambda text: re.findall(r"\S+@\S+", text)], report=False)
    ht.step("s")(lambda note: note[:17])("mail ada@example.com on account 12345678, MRN99")
    span = by_name(store)["s"]
    assert GLYPHS.sub("#", given(span)["note"]) == "mail # on account #, #"
    assert output(span) == given(span)["note"][:17]


def test_a_rule_that_fails_leaves_the_payload_out_and_says_so(store, capsys):
    ht.init(mask=lambda text: 1 / 0 if "private" in text else None, report=False)
    assert ht.step("s")(lambda: "a private matter")() == "a private matter"
    assert output(by_name(store)["s"]) == {"$omitted": "it could not be checked for secrets"}
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_a_rule_that_is_no_pattern_is_refused_before_anything_is_recorded():
    with pytest.raises(re.error):
        ht.init(mask="(")
    assert scope.current() is None


def test_a_cut_is_masked_among_hundreds_of_secrets():
    masker = SpanMasker()
    secrets = [f"sk-{made_up(40, seed)}" for seed in range(200)]
    stored = masked_json(secrets, masker)
    assert masked_json([secrets[3][:9], secrets[3][-9:]], masker) == [stored[3][:9], stored[3][-9:]]


@pytest.mark.parametrize("secret", [BODY, "qwhzrtplmnbvcxdk7fgjsaeiuoy", "abcdefghijklmnopqrstuvwxyz"])
@pytest.mark.parametrize("wordy", [0, 60])
def test_a_secret_or_its_cut_is_masked_in_long_prose_among_many_secrets(secret, wordy):
    masker, prose = SpanMasker(), "the pump trips, and so on. " * 20
    others = ["".join(random.Random(seed).choices(string.ascii_lowercase, k=20)) for seed in range(wordy)]
    others += [made_up(40, seed) for seed in range(1, 40)]
    *_, mask = masked_json([{"api_key": each} for each in (*others, secret)], masker)
    for part, hidden in ((secret, mask["api_key"]), (secret[:12] + "...", mask["api_key"][:12] + "...")):
        assert masked(f"{prose}{part} {prose}", masker) == f"{prose}{hidden} {prose}"


def test_a_graph_whose_state_keys_are_secrets_has_the_findings_that_it_has_unmasked(store, tmp_path, monkeypatch):
    class State(TypedDict, total=False):
        api_key: Annotated[str, lambda old, new: new]
        password: str
        token: str
        note: str

    builder = StateGraph(State)
    nodes = {
        "first": lambda state: {"api_key": made_up(20, 1), "token": made_up(30, 2), "client_secret": made_up(20, 5)},
        "second": lambda state: {"api_key": made_up(20, 3), "password": made_up(20, 4)},
        "cutter": lambda state: {"password": state["password"][:9], "note": f"{state['api_key']} {state['token']}"},
        "reader": lambda state: {"note": f"{state['password']} {state.get('client_secret')} {state['note']}"},
    }
    for name, node in nodes.items():
        builder.add_node(name, node)
    for edge in ((START, "first"), (START, "second"), (["first", "second"], "cutter"), ("cutter", "reader")):
        builder.add_edge(*edge)

    def found(folder):
        with ht.run("r", store=folder):
            builder.compile().invoke({})
        return [(f.kind, f.severity, f.key, f.producer, f.consumer, f.message) for f in findings(Store(folder))]

    with_masking = found(store.folder)
    assert not any(made_up(20, seed)[:6] in journal_text(store) for seed in range(1, 6))
    monkeypatch.setattr(SpanMasker, "__call__", lambda self, span: span)
    assert with_masking == found(tmp_path / "unmasked")
    assert {finding[0] for finding in with_masking} >= {"merge_lost", "dropped", "truncated"}


@pytest.mark.parametrize("unit", ["password:", 'password="', "://a:b", "sk-a1", "bearer "])
def test_a_text_that_repeats_a_label_keeps_its_length(unit):
    text = f"password={unit * 2000}"
    assert len(masked(text)) == len(text)


@pytest.mark.parametrize("seeds", [range(start, start + 250) for start in range(0, 1000, 250)])
def test_no_secret_is_stored_whatever_it_holds_and_wherever_it_stands(seeds):
    cases = [samples.case(random.Random(seed)) for seed in seeds]
    assert [value for value, secret in cases if samples.leak(secret, samples.stored(value))] == []


@pytest.mark.parametrize(
    ("setting", "secret"),
    [
        ("DB_PASSWORD={}", "k9(Xw2pLq7Zr4T"),
        ("DB_PASSWORD={} python app.py", "p4&Jc6=tGf9;Ku2Wa"),
        ("postgres://app:{}@db/prod?owner=ada@example.com", "P@ss9/Rt4Hx7"),
        ("Server=db;Password={};Timeout=30", "z7;Qe5yNd3"),
        ("Cookie: {}\nAccept: */*", "theme=dark; session=c81d4e2ebcf211e6869b"),
        ("db:\n  password: {}\n  port: 5432", "swordfish"),
        ("-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n{}\n-----END", BODY),
    ],
)
def test_a_secret_with_punctuation_is_masked_to_its_end_and_no_further(setting, secret):
    assert GLYPHS.sub(lambda mask: "#" * len(mask[0]), masked(setting.format(secret))) == setting.format(
        "#" * len(secret)
    )


def test_a_quick_look_says_the_same_with_pydantic_and_without(monkeypatch):
    texts = [str(samples.case(random.Random(seed))[0]) for seed in range(500)] + [s.format(BODY) for s in SETTINGS]
    with_pydantic = list(map(may_hold_secret, texts))
    monkeypatch.delitem(sys.modules, "pydantic_core")
    assert list(map(may_hold_secret, texts)) == with_pydantic == [True] * len(texts)


def test_a_users_rule_covers_keys_and_numbers_but_not_our_counts(monkeypatch):
    monkeypatch.setenv("HANDOFF_TRACE_MASK", r"\d{3}-\d\d-\d{4}|\b\d{16}\b")
    stored = masked_json({"078-05-1120": "member", "card": 4111111111111111, "age": 40})
    assert GLYPHS.sub("#", json.dumps(stored, ensure_ascii=False)) == '{"#": "member", "card": "#", "age": 40}'
    attributes = SpanMasker()(span_with({"app.card": 4111111111111111, keys.INPUT_TOKENS: 10**15})).attributes
    assert (holds_mask(attributes["app.card"]), attributes[keys.INPUT_TOKENS]) == (True, 10**15)


def test_a_handoff_is_masked_by_its_key(store):
    with ht.run("r"):
        ht.handoff("swordfish", key="password")
    assert "swordfish" not in journal_text(store)


def test_a_text_is_searched_once_however_many_spans_and_shapes_hold_it(monkeypatch):
    masker, searched, real = SpanMasker(), [], Masker.text
    monkeypatch.setattr(Masker, "text", lambda self, text, needs=None: searched.append(text) or real(self, text, needs))
    pages = [f'{{"results": "page {n}", "next_page_token": "{made_up(32, n)}"}}' for n in range(30)]
    for turn in range(1, 31):
        masked_json({"messages": [{"content": page} for page in pages[:turn]], "turn": turn}, masker)
    assert {searched.count(page) for page in pages} == {1}


def test_the_keys_that_a_step_read_are_masked_one_by_one():
    masker = SpanMasker()
    plain = masker(span_with({keys.STEP_READS: ["plan", "draft"]}))
    assert plain.attributes == {keys.STEP_READS: ["plan", "draft"]}
    assert BODY[:4] not in repr(masker(span_with({keys.STEP_READS: ["plan", f"sk-{BODY}"]})))


@pytest.mark.parametrize(
    ("url", "headers", "is_masked"),
    [
        ("http://host/v1", {"Authorization": f"Bearer {BODY}"}, True),
        ("http://host/v1", {"x-goog-api-key": BODY}, True),
        (f"http://host/v1?alt=sse&key={BODY}", {}, True),
        (f"http://host/v1?trace={BODY}", {"x-request-id": BODY, "Authorization": "Bearer not-needed-here"}, False),
    ],
)
def test_the_key_that_a_request_is_sent_with_is_masked_in_payloads(url, headers, is_masked):
    masker, text = SpanMasker(), f"The file says {BODY}, which is not-needed-here."
    masker.learn_credentials(url, headers)
    assert GLYPHS.sub("#", masked(text, masker)) == (text.replace(BODY, "#") if is_masked else text)


def test_a_text_that_was_split_into_words_keeps_its_labels():
    words = ["The", "password:", BODY, "and", "the", "token:", "unknown"]
    assert [word == stored for word, stored in zip(words, masked_json(words), strict=True)].count(False) == 1
    assert holds_mask(masked_json(words)[2])


def test_a_path_that_a_secret_happens_to_hold_stays_readable():
    masker = Masker(b"key")
    secret = f"{BODY}/internal/billing/{BODY[::-1]}"
    assert secret not in masker.text(f"password={secret}")
    assert masker.text("Open internal/billing/fetch.go") == "Open internal/billing/fetch.go"


def test_a_secret_address_leaves_other_addresses_readable():
    masker = Masker(b"key")
    secret = f"https://hooks.example.com/services/{BODY}"
    assert GLYPHS.sub("#", masker.text(f"webhook_secret={secret}")) == "webhook_secret=#"
    others = "See https://docs.python.org/3 and https://hooks.example.com/help for more."
    assert masker.text(others) == others
    assert GLYPHS.sub("#", masker.text(f"It posts to {secret[:-9]} and stops.")) == "It posts to # and stops."
