import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import coldrank as cr
from coldrank.data.generate import generated
from eval.service import serving

TOKEN = "correct-horse-battery"
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> &amp; =1+1"
# A JavaScript number would round all of these ids to one.
FIRST_ID = 2**62

expect.set_options(timeout=30_000)


def fitted(name):
    events = generated().columns()
    items = np.array([FIRST_ID + int(item[1:]) for item in events["item"]])
    data = cr.Interactions.from_arrays(events["user"], items, events["rating"])
    ids = np.unique(items)
    catalog = cr.Catalog.from_arrays(ids, titles=[f"{MARKUP} {item}" for item in ids])
    return cr.model(name).fit(data, catalog=catalog)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    @contextmanager
    def opened(ranker):
        ranker.save(tmp_path / "model")
        with serving(tmp_path / "model") as address, browser.new_page() as page:
            errors, urls = [], []
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: urls.append(request.url))
            page.goto(address.geturl())
            yield page
            assert errors == []
            assert all(url.startswith(address.geturl()) for url in urls)
            assert page.evaluate("window.ran") is None

    return opened


def expect_titles(page, listed, ranker, hits):
    expect(page.locator(f"#{listed} .title")).to_have_text(
        list(map(ranker.catalog.title, hits.items))
    )


def answer(page, choice):
    page.locator("#questions li").first.get_by_role("button", name=choice, exact=True).click()


def test_answers_change_the_questions_and_the_ranking(visit):
    ranker = fitted("coldrank")
    history, skipped = {}, []
    with visit(ranker) as page:
        expect_titles(page, "ranking", ranker, ranker.search(cr.Query()))
        for choice in ("Like", "Don't know", "Dislike"):
            questions = ranker.ask(cr.Query(history=history), 6, exclude=skipped)
            expect_titles(page, "questions", ranker, questions)
            answer(page, choice)
            if choice == "Don't know":
                skipped.append(questions.items[0])
            else:
                history[questions.items[0]] = choice == "Like"
        expect(page.locator("#answers li")).to_have_count(3)
        expect_titles(page, "ranking", ranker, ranker.search(cr.Query(history=history)))
        expect(page.locator("#ranking")).to_contain_text(f"you liked {MARKUP}")
        expect(page.locator("#ranking")).to_contain_text(re.compile("new|▲|▼"))

        page.locator("#answers button").last.click()
        history.popitem()
        expect_titles(page, "ranking", ranker, ranker.search(cr.Query(history=history)))
        page.get_by_role("button", name="Start again").click()
        expect_titles(page, "ranking", ranker, ranker.search(cr.Query()))


def test_a_model_that_cannot_ask_behind_a_token(visit, monkeypatch):
    monkeypatch.setenv("COLDRANK_TOKEN", TOKEN)
    ranker = fitted("item-cf")
    with visit(ranker) as page:
        page.get_by_label("needs its token").fill("a wrong guess")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        expect(page.locator("main")).to_be_hidden()
        page.get_by_label("needs its token").fill(TOKEN)
        page.keyboard.press("Enter")

        questions = ranker.search(cr.Query(), 6)
        expect_titles(page, "questions", ranker, questions)
        answer(page, "Like")
        expect_titles(page, "ranking", ranker, ranker.search(cr.Query(history=questions.items[:1])))
        expect(page.get_by_role("alert")).to_be_hidden()
