import base64
import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

OUTPUTS = {"translation", "score", "status"}
OPTIONS = {"text": "A dog.", "beam_size": 2, "length_penalty": 0.6}


def b64(content):
    return {"b64": base64.b64encode(content).decode()}


def translations(reply):
    return [row["translation"] for row in reply["predictions"]]


@pytest.fixture(scope="module")
def version(rest):
    states = rest.ask(rest.model)[1]["model_version_status"]
    return max((state["version"] for state in states if state["state"] == "AVAILABLE"), key=int)


@pytest.fixture(scope="module")
def alone(rest, lines):
    return [translations(rest.predict(instances=[line]))[0] for line in lines]


def test_row_form_gives_an_object_per_row(rest, lines, alone):
    rows = rest.predict(instances=lines)["predictions"]
    assert [set(row) for row in rows] == [OUTPUTS] * len(lines)
    assert [row["translation"] for row in rows] == alone
    assert all(row["status"] == "ok" and row["score"] <= 0 for row in rows)
    assert len(set(alone)) == len(lines)
    assert translations(rest.predict(instances=[{"text": line} for line in lines])) == alone


def test_columnar_form_gives_a_list_per_output(rest, lines, alone):
    for inputs in (lines, {"text": lines}, {"text": lines, "ignored": 1}):
        outputs = rest.predict(inputs=inputs, also_ignored=True)["outputs"]
        assert set(outputs) == OUTPUTS
        assert outputs["translation"] == alone


def test_base64_and_gzip(rest, lines, alone):
    assert translations(rest.predict(instances=[b64(line.encode()) for line in lines])) == alone
    body = gzip.compress(json.dumps({"instances": lines}).encode())
    status, reply = rest.send(f"{rest.model}:predict", body, {"Content-Encoding": "gzip"})
    assert (status, translations(json.loads(reply))) == (200, alone)


def test_bad_rows_get_a_status_and_leave_the_others_alone(rest, lines, alone):
    instances = [lines[0], b64(b"caf\xe9"), "", "word " * 20_001, lines[1]]
    rows = rest.predict(instances=instances)["predictions"]
    assert [row["status"] for row in rows] == ["ok", "invalid_utf8", "ok", "too_long", "ok"]
    assert [row["translation"] for row in rows] == [alone[0], "", "", "", alone[1]]
    assert rows[2]["score"] == 0


def test_options_act_per_row(rest, lines):
    instances = [
        {"text": lines[0], "beam_size": beam_size, "length_penalty": penalty}
        for beam_size, penalty in [(1, 0), (0, 0.6), (5, 2.0), (17, 0.6), (2, float("nan"))]
    ]
    rows = rest.predict(signature_name="translate_with_options", instances=instances)["predictions"]
    assert [row["status"] == "ok" for row in rows] == [True, False, True, False, False]
    assert {row["status"] for row in rows} == {"ok", "invalid_option"}
    for instance, row in zip(instances, rows, strict=True):
        reply = rest.predict(signature_name="translate_with_options", instances=[instance])
        assert reply["predictions"] == [{**row, "score": pytest.approx(row["score"], abs=0.05)}]


def test_nbest_score_and_attention(rest, lines, alone):
    options = {**OPTIONS, "text": lines[0], "beam_size": 4}
    [best] = rest.predict(signature_name="nbest", instances=[options])["predictions"]
    assert len(best["translations"]) == len(best["scores"]) == 16
    assert 1 <= best["count"] <= 4
    real = best["scores"][: best["count"]]
    assert real == sorted(real, reverse=True)

    pairs = {"source": [lines[0]] * 2, "target": alone[:2]}
    right, wrong = rest.predict(signature_name="score", inputs=pairs)["outputs"]["score"]
    assert 0 >= right > wrong

    [maps] = rest.predict(signature_name="attention", instances=lines[:1])["predictions"]
    cross = json.loads(maps["cross"])[0][0]
    assert len(cross) == len(maps["target_pieces"].split(" "))
    assert len(cross[0]) == len(maps["source_pieces"].split(" "))


def test_concurrent_callers_get_their_own_replies(rest, lines, alone):
    def ask(index):
        return rest.predict(instances=[b64(b"\xff"), lines[index % len(lines)]])

    with ThreadPoolExecutor(16) as pool:
        for index, reply in enumerate(pool.map(ask, range(48))):
            assert translations(reply) == ["", alone[index % len(lines)]]


def test_a_request_larger_than_a_batch_keeps_its_order(rest, lines, alone):
    assert translations(rest.predict(instances=lines * 25)) == alone * 25


def test_a_version_can_be_named(rest, lines, alone, version):
    status, reply = rest.ask(f"{rest.model}/versions/{version}:predict", {"instances": lines})
    assert (status, translations(reply)) == (200, alone)


def test_status(rest, version):
    state = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    expected = {"model_version_status": [{"version": version, **state}]}
    assert rest.ask(f"{rest.model}/versions/{version}") == (200, expected)


def test_metadata(rest, name, version):
    status, reply = rest.ask(f"{rest.model}/metadata")
    assert status == 200
    assert reply["model_spec"] == {"name": name, "signature_name": "", "version": version}
    signature = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert set(signature["outputs"]) == OUTPUTS
    assert signature["inputs"]["text"]["dtype"] == "DT_STRING"
    assert signature["inputs"]["text"]["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}]


def with_options(**document):
    return {"signature_name": "translate_with_options", **document}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ([], "Is not object"),
        ({}, "Missing 'inputs' or 'instances' key"),
        ({"instances": ["a"], "inputs": ["a"]}, "only one of 'inputs' or 'instances'"),
        ({"instances": "a"}, "'instances' to be a"),
        ({"instances": []}, "No values in 'instances'"),
        ({"instances": [1]}, "not of expected type"),
        ({"instances": [None]}, "not of expected type"),
        ({"instances": ["a", ["b"]]}, ""),
        ({"instances": [{"txt": "a"}]}, "Failed to process element: 0"),
        ({"instances": [{"b64": "%%%"}]}, "base64"),
        ({"instances": [""] * 1025}, "larger than maximum input batch size"),
        ({"inputs": {"txt": ["a"]}}, "Missing named input: text"),
        ({"inputs": "a"}, "at least one dimension"),
        ({"signature_name": "none", "instances": ["a"]}, '"none" not found in signature def'),
        ({"signature_name": 1, "instances": ["a"]}, "'signature_name' key must be a string"),
        (with_options(instances=["a"]), "instances is a plain list"),
        (with_options(instances=[{"text": "a"}]), "keys must be equal to"),
        (with_options(instances=[{**OPTIONS, "beam_size": 2.5}]), "not of expected type"),
        (with_options(instances=[{**OPTIONS, "beam_size": True}]), "not of expected type"),
        (with_options(instances=[{**OPTIONS, "beam_size": 2**31}]), "int32"),
        (
            with_options(inputs={"text": ["a", "b"], "beam_size": [1], "length_penalty": [1]}),
            "equal 0th-dimension size",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_a_400_that_says_why(rest, document, words):
    status, reply = rest.ask(f"{rest.model}:predict", document)
    assert (status, list(reply)) == (400, ["error"])
    assert words in reply["error"]


def test_broken_json(rest):
    status, body = rest.send(f"{rest.model}:predict", b'{"instances": ["a"')
    assert status == 400
    assert "JSON Parse error" in json.loads(body)["error"]


@pytest.mark.parametrize(
    ("path", "is_post", "status", "words"),
    [
        ("/v1/models/absent:predict", True, 404, "not found for request: Latest(absent)"),
        ("MODEL/versions/987654:predict", True, 404, "not found for request: Specific("),
        ("MODEL/labels/absent:predict", True, 400, "version label: absent"),
        ("MODEL:predict?a=b", True, 400, "Malformed request"),
        ("MODEL:translate", True, 400, "Malformed request"),
        ("MODEL:classify", True, 400, ""),
        ("MODEL:predict", False, 400, "Malformed request"),
        ("MODEL/", False, 400, "Malformed request"),
        ("/v1/models", False, 400, ""),
        ("/v1/models/absent", False, 404, "Could not find any versions of model absent"),
        ("/v1/models/absent/metadata", False, 404, "Latest(absent)"),
        ("MODEL/versions/987654", False, 404, "Could not find version 987654"),
    ],
)
def test_a_wrong_route(rest, path, is_post, status, words):
    document = {"instances": ["a"]} if is_post else None
    code, reply = rest.ask(path.replace("MODEL", rest.model), document)
    assert code == status
    assert words in reply["error"]


def test_a_path_outside_the_api_is_a_404(rest):
    assert rest.send("/v2/models")[0] == 404


def test_metrics_count_requests(rest, name):
    def count():
        text = rest.send("/monitoring/prometheus/metrics")[1].decode()
        assert ":tensorflow:serving:request_latency_bucket" in text
        assert ":tensorflow:serving:runtime_latency_bucket" in text
        series = f':tensorflow:serving:request_count{{model_name="{name}",status="OK"}}'
        return float(re.search(rf"{re.escape(series)} (\S+)", text)[1])

    rest.predict(instances=[""])
    before = count()
    rest.predict(instances=[""])
    assert count() > before
