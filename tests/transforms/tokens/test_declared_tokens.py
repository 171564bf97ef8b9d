import http.server
import threading
from pathlib import Path

import huggingface_hub.constants as hub
import pyarrow as pa
import pytest

from tests.transforms.tokens.declarations import CASES, CONFIG, CONTROL, TEXT, decoder, spelling_model
from tests.transforms.tokens.export_kit import END, model
from transforms.errors import UsageError
from transforms.shared.tokenizer import Tokenizer

COMMIT = "c" * 40


def ids(tokenizer, text):
    return tokenizer.encode(pa.array([text]))[0].as_py()


@pytest.mark.parametrize("case", CASES)
def test_a_token_counts_wherever_it_is_declared(tmp_path, case):
    files, spec, expected, end = CASES[case]
    tokenizer = Tokenizer(model(tmp_path, files, **spec), parse_special_tokens=True)
    assert (ids(tokenizer, TEXT), tokenizer.eod_id) == (expected, end)
    assert tokenizer.vocab_size == max(30, *expected) + 1


@pytest.mark.parametrize("kind", CONTROL)
def test_the_end_tokens_spelling_stays_text(tmp_path, kind):
    folder = spelling_model(tmp_path, kind)
    assert END not in ids(Tokenizer(folder), "a </s> b</s>") and Tokenizer(folder).eod_id == END
    assert ids(Tokenizer(folder, parse_special_tokens=True), "a </s>") == [2, END]


def test_dropout_is_off(tmp_path):
    assert ids(Tokenizer(spelling_model(tmp_path, "merges", dropout=0.5)), "</ " * 100) == [8] * 100


def test_the_state_follows_the_files_beside_the_tokenizer(tmp_path):
    first, second = (Tokenizer(model(tmp_path, decoder((31, name)))).state() for name in ("<x>", "<y>"))
    assert first != second


@pytest.mark.parametrize("content", [[], {"added_tokens_decoder": {"x": {}}}, {"eos_token": 7}])
def test_a_malformed_declaration_is_refused(tmp_path, content):
    with pytest.raises(UsageError, match=tmp_path.name):
        Tokenizer(model(tmp_path, {CONFIG: content})).state()


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """The cache holds the tokenizer.json of `a/b`. Its Hub answers by file name, and else with a bare 404."""
    answers = {}

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            status, code = answers.get(Path(self.path).name, (404, ""))
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("Content-Length", "0")
            self.end_headers()

    cached = tmp_path / "models--a--b"
    Path(model(cached / "snapshots" / COMMIT), CONFIG).unlink()
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(COMMIT)
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(hub, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(hub, "ENDPOINT", address)
        monkeypatch.setattr(
            hub, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(hub, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield answers
        server.shutdown()


@pytest.mark.parametrize("answer", [(403, "GatedRepo"), (403, ""), (404, "RepoNotFound")])
@pytest.mark.parametrize("name", [CONFIG, "added_tokens.json"])
def test_a_file_out_of_reach_does_not_pass_for_an_absent_one(answers, name, answer):
    answers[name] = answer
    with pytest.raises(UsageError, match="a/b"):
        Tokenizer("a/b").state()


def test_an_absent_file_is_remembered_for_use_offline(answers, monkeypatch):
    answers["config.json"] = 404, "EntryNotFound"
    with monkeypatch.context() as patch, pytest.raises(UsageError, match=CONFIG):
        patch.setattr(hub, "HF_HUB_OFFLINE", True)
        Tokenizer("a/b").state()
    online = Tokenizer("a/b").state()
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    assert Tokenizer("a/b").state() == online
