"""The page, in headless Chromium: `chromium` on PATH, or the program that CHROMIUM names."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from keras_transformer_serving.server import Server
from tests.serving.support import PATIENCE

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the page's tests need Chromium on PATH (Debian: apt-get install chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a server's page, and fails on a script error or a request to anywhere else."""
    faults = []
    with browser.new_context() as context:

        def visit(server):
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda note: "Content Security" in note.text and faults.append(note))
            page.on("request", lambda r: r.url.startswith(server.rest_url) or faults.append(r.url))
            page.goto(server.rest_url)
            return page

        yield visit
    assert faults == []


def weights(page):
    titles = page.locator("#map tbody td").evaluate_all("cells => cells.map(cell => cell.title)")
    return [float(title.rpartition(" ")[2]) for title in titles]


def test_typing_shows_translation_alternatives_and_attention(visit, toy_server):
    page = visit(toy_server)
    expect(page.locator("#version")).to_have_text("version 1")
    page.get_by_label("Text", exact=True).press_sequentially("dog\n\ncat")
    expect(page.locator("#translation")).to_have_js_property("value", "old:DOG\n\nold:CAT")
    alternatives = [f"old:DOG#{rank}" for rank in range(4)]
    expect(page.locator("#alternatives bdi")).to_have_text(alternatives)
    expect(page.locator("#map thead th")).to_have_text(["▁dog", "</s>"])
    expect(page.locator("#map tbody th")).to_have_text(["▁A", "B", "</s>"])

    assert weights(page) == [0.8, 0.2, 0.3, 0.7, 0, 1]  # the last layer's mean over heads
    colours = page.locator("#map tbody td").evaluate_all(
        "cells => cells.map(cell => getComputedStyle(cell).backgroundColor)"
    )
    assert len(set(colours)) == 6
    page.select_option("#layer", "1")
    page.select_option("#head", "2")
    assert weights(page) == [0, 1] * 3
    page.select_option("#kind", "decoder")
    assert weights(page) == [1, 0, 0, 0.5, 0.5, 0, 0.2, 0.3, 0.5]

    page.fill("#source", "")
    expect(page.locator("#attention-section")).to_be_hidden()
    expect(page.locator("#translation")).to_be_empty()


def test_markup_stays_text(visit, toy_server):
    page = visit(toy_server)
    page.fill("#source", "<b>a</b><img src=x>")
    expect(page.locator("#map thead th").first).to_have_text("▁<b>a</b><imgsrc=x>")
    expect(page.locator("#translation")).to_have_text("old:<B>A</B><IMG SRC=X>")
    assert page.locator("b, img").count() == 0


def test_failures_are_shown_in_place_of_an_older_translation(visit, start):
    with start() as server:
        page = visit(server)
        page.fill("#source", "dog\n" + "a " * 50_001)
        expect(page.get_by_role("alert")).to_have_text("Line 2 was not translated: it is too long.")
        expect(page.locator("#attention-section")).to_be_visible()
    page.fill("#source", "cat")
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    expect(page.locator("#translation")).to_be_empty()
    expect(page.locator("#alternatives-section")).to_be_hidden()


def test_a_trained_model_under_another_name(visit, trained_home):
    with Server(trained_home, "en-de.v2") as server:
        page = visit(server)
        page.fill("#source", "The dog sees the cat.")
        expect(page.locator("#map")).to_be_visible()
        best = page.locator("#alternatives bdi").first
        expect(page.locator("#translation")).to_have_text(best.inner_text())
        for kind in ("cross", "encoder", "decoder"):
            page.select_option("#kind", kind)
            rows, columns = (page.locator(f"#map {part} th").count() for part in ("tbody", "thead"))
            assert len(weights(page)) == rows * columns
            assert sum(weights(page)) == pytest.approx(rows, rel=0.05)
