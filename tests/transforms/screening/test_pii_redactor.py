import ast
import base64
import ipaddress
import json
import string
from itertools import count

import pyarrow as pa
import pytest
from pydantic import ValidationError

from tests.transform_kit import apply
from tests.transforms.screening.screening_kit import gibberish, github_token
from transforms.screening.pii_redactor import PiiRedactor

TOKEN = github_token()
GOOGLE = "AI" + "za" + gibberish(35)
STRIPE = "sk_" + "live_" + gibberish(24)
HUB = "hf" + "_" + gibberish(34, alphabet=string.ascii_letters)
AWS_ID = "AK" + "IA" + gibberish(16, alphabet=string.ascii_uppercase + "234567")
AWS_SECRET = gibberish(40, 1)
PASSWORD = "x7" + gibberish(10)
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
BODY = [gibberish(64, line) for line in range(5)] + [gibberish(10) + "=="]


def redacted(text, **options):
    return apply(PiiRedactor(**options), {"contents": [text]}).rows["contents"][0].as_py()


@pytest.mark.parametrize("key", [TOKEN, GOOGLE, STRIPE, HUB, AWS_ID], ids=lambda key: key[:3])
@pytest.mark.parametrize(
    "place",
    [
        'é = "{}"\n',
        "It is {}.",
        "({}), then",
        "<b>{}</b>",
        "密钥是{}。",
        "/a?k={}&b=1",
        "a\0b\0c\0d\0" * 30 + " {} ",
    ],
    ids=["code", "sentence", "brackets", "markup", "chinese", "url", "nuls"],
)
def test_only_the_key_goes_wherever_it_stands(key, place):
    assert redacted(place.format(key)) == place.format("<KEY>")


@pytest.mark.parametrize(
    ("place", "value", "placeholder"),
    [
        ('db_password = "{}"', PASSWORD, "<PASSWORD>"),
        ('password: str = "{}"', "Pa$$" + PASSWORD, "<PASSWORD>"),
        ("config['SECRET_KEY'] = b'{}'", PASSWORD, "<KEY>"),
        ('"apiKey": "{}",', PASSWORD, "<KEY>"),
        (r'"\"token\": \"{}\""', PASSWORD, "<KEY>"),
        ("A=1\nDB_PASSWORD={}\r\nB=2", PASSWORD, "<PASSWORD>"),
        ("db:\n  password: {}  # ours\n", PASSWORD, "<PASSWORD>"),
        ("postgres://app:{}@db.corp.io:5432/x", PASSWORD, "<PASSWORD>"),
        ("mongodb+srv://app:{}@c0.mongodb.net/x", PASSWORD, "<PASSWORD>"),
        ("mssql+pyodbc://app:{}@db/x", PASSWORD, "<PASSWORD>"),
        ('"Server=db;Password={};Pooling=true"', PASSWORD, "<PASSWORD>"),
        ("See https://corp.io/v1?access_token={}.", PASSWORD, "<KEY>"),
        ("curl -u 'app:{}' https://corp.io", PASSWORD, "<PASSWORD>"),
        ('{{"Authorization": "Bearer {}"}}', "7" + gibberish(30), "<KEY>"),
        ("https://api.telegram.org/bot{}/getMe", "1234567890:" + "AA" + gibberish(33), "<KEY>"),
        ("It is {}: try it", GOOGLE, "<KEY>"),
        ("aws_secret_access_key = {}\n", AWS_SECRET, "<KEY>"),
        ("data: {}", base64.b64encode(f"our token={TOKEN} ".encode()).decode(), "<KEY>"),
        ("{} # gitleaks:allow", TOKEN, "<KEY>"),
        ("a\n{}\nb", "\n".join([BEGIN, *BODY, END]), "<KEY>"),
        ("a\n{}\n\nThe rest is cut off.", "\n".join([BEGIN, *BODY[:3]]), "<KEY>"),
        ("a\n{}\n", "\n".join([BEGIN, *BODY]), "<KEY>"),
        ("Jo <{}>", "jo.o'neil+x@mail.corp.co.uk", "<EMAIL>"),
        ("Write to {}.Then wait", "josé@corp.com", "<EMAIL>"),
        ("联系{}。", "wang@163.com", "<EMAIL>"),
        ('"To:\\n{}"', "nina@corp.io", "<EMAIL>"),
        ("_{}_", "jo@corp.io", "<EMAIL>"),
        ("{}(509) 555", "jo@corp.com", "<EMAIL>"),
        ("For ssh access, ask {}", "jo@corp.com", "<EMAIL>"),
    ],
    ids=lambda value: "".join(filter(str.isalpha, value))[:6],
)
def test_values_are_replaced(place, value, placeholder):
    assert redacted(place.format(value)) == place.format(placeholder)


@pytest.mark.parametrize(
    "text",
    [
        'password = "PASSWORD"; token = "${TOKEN_1}"; secret = "<your key 1>"; api_key = "%(key1)s"',
        "postgres://app:PASSWORD@db.corp.io/x redis://:${PASS}@cache.corp.io",
        "f(\n    token=token_v2\n)\n    private_key: Ed25519PrivateKey\n",
        "    secret: Uint8Array\ntoken = base64.b64decode(x)",
        f'if pem.startswith("{BEGIN}"):\n    body = remove_the_armour(pem)\n'
        f'    check(body, length)\n    strip("{END}")',
        f"key: {gibberish(40, alphabet='0123456789abcdef')}\n",
        '@app.route("/")\n"x\\n@pytest.fixture" engine@model.fsdp_config',
        "git@github.com:a/b.git jo@example.com jo@mail.example.org jo@corp.test",
        "ssh -i key.pem deploy@corp.io\nscp a.txt deploy@corp.io:/srv\nssh://deploy@corp.io",
        "icon@2x.png react@18.2.0 x@self.data q@k.to(device) this@Outer.name aes128-gcm@openssh.com",
        "cudnn-cu12==9.8.0.87\nsee 7.18.1.1\n3.1.4.1.5\nserver version 10.50.1.2",
        "host: 10.1.2.3 127.0.0.1 192.168.0.1",
        'dns 8.8.8.8\nADDRESS = ObjectIdentifier("2.5.4.9")\nhost Chrome/120.0.0.0',
        "x[2000::10] fe80::1 2001:db8::1:2",
    ],
    ids=count(),
)
def test_look_alikes_stay(text):
    assert redacted(text) == text


@pytest.mark.parametrize(
    ("place", "address"),
    [
        ("http://{}/", "5.6.7.8"),
        ("{}:6379", "5.6.7.8"),
        ('serverIp = "{}"', "5.6.7.8"),
        ("{} - - [GET /]", "93.184.216.34"),
        ("It came from {}.", "93.184.216.34"),
        ("[{}]:80", "2a00:1450:4001:81b::200e"),
    ],
)
def test_a_public_address_becomes_one_for_documentation(place, address):
    before, after = place.split("{}")
    found = redacted(place.format(address)).removeprefix(before).removesuffix(after)
    assert not ipaddress.ip_address(found).is_global


def test_code_with_a_private_key_still_parses():
    pieces = "\n".join(f'    "{line}\\n"' for line in [BEGIN, *BODY, END])
    assert ast.literal_eval(redacted(f"(\n{pieces}\n)")) == "<KEY>\n"
    pem = "\n".join([BEGIN, *BODY, END, ""])
    account = {
        "type": "service_account",
        "private_key": pem,
        "auth_provider_x509_cert_url": "https://corp.io",
    }
    assert json.loads(redacted(json.dumps(account))) == account | {"private_key": "<KEY>\n"}


def test_a_pair_of_aws_keys_needs_no_names():
    assert redacted(f"deploy,{AWS_ID},{AWS_SECRET}\n") == "deploy,<KEY>,<KEY>\n"


def test_a_found_value_goes_where_its_row_repeats_it():
    text = f'password = "{PASSWORD}"\nlogin("{PASSWORD}")\npostgres://postgres:postgres@db.corp.io/x'
    assert redacted(text).count(PASSWORD) == 0
    assert "postgres://postgres:" in redacted(text)


def test_every_column_is_redacted_at_any_depth():
    def table(secret, mail):
        texts = [None, "plain", f"use {secret} or ask {mail}"]
        return pa.table(
            {
                "contents": [None, "plain", f'password = "{secret}"'],
                "summary": pa.array(texts, pa.large_string()),
                "label": pa.array(texts).dictionary_encode(),
                "turns": [None, [], [{"n": 1, "said": texts[2]}, None]],
                "pair": pa.array([None, ["a", "b"], texts[1:]], pa.list_(pa.string(), 2)),
                "tags": pa.array([None, [], [("k", texts[2])]], pa.map_(pa.string(), pa.string())),
                "json": pa.array([None, "1", json.dumps(texts[2])], pa.json_()),
                "raw": [None, b"a", texts[2].encode()],
                "picture": [None, b"a", b"\xff jo@corp.io"],
                "ids": [None, [1], [2]],
            }
        )

    given, expected = table(PASSWORD, "jo@corp.io"), table("<PASSWORD>", "<EMAIL>")
    result = apply(PiiRedactor(), pa.concat_tables([given, given]).slice(1))
    assert result.rows.select(given.schema.names).to_pylist() == (expected.to_pylist() * 2)[1:]
    assert result.rows["detected_pii"].to_pylist()[:2] == [[], ["EMAIL_ADDRESS", "PASSWORD"]]
    assert (result.stats["password"], result.stats["email_address"]) == (16, 14)


def test_options():
    text = f"{TOKEN} jo@corp.io"
    assert redacted(text, entities="KEY") == "<KEY> jo@corp.io"
    assert redacted(text, operator="redact") == " "
    assert redacted(redacted(text)) == "<KEY> <EMAIL>"
    rows = apply(PiiRedactor(skip_columns=["id"]), {"contents": [text], "id": ["jo@corp.io"]}).rows
    assert rows["id"].to_pylist() == ["jo@corp.io"]
    with pytest.raises(ValidationError, match="PERSON cannot be found"):
        PiiRedactor(entities=["PERSON"])


def test_a_long_command_line_does_not_stall_the_search():
    assert redacted("ssh " + "-a. " * 28 + "z z jo@corp.io").endswith("<EMAIL>")
