"""The pages, in real Chromium."""

import re
import shutil
from contextlib import ExitStack
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from resight.app.viewer import create_app
from resight.memory import Memory
from resight.memory.store.database import writing
from tests.support.albums import rows
from tests.support.memories import building

MARKUP = "<i class=x>it</i>"
ADVICE = "Open the whole address that `resight serve` printed"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def serve():
    """Serve an app, and return its address without the token."""
    with ExitStack() as stack:

        def start(app):
            server = make_server("127.0.0.1", 0, app, threaded=True)
            Thread(target=server.serve_forever, args=[0.02]).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.port}/"

        yield start


@pytest.fixture
def tab(browser):
    """Open an address in a new tab of one browser profile."""
    with browser.new_context() as context:

        def open_tab(address):
            page = context.new_page()
            page.goto(address)
            return page

        yield open_tab


@pytest.fixture
def visit(browser, serve):
    """Open a memory's page. No script may fail, and nothing may be asked of another host."""
    problems = []
    with ExitStack() as stack:

        def open_page(db, route):
            url = serve(create_app(db, "secret"))
            page = stack.enter_context(browser.new_page())
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda it: "Security Policy" in it.text and problems.append(it.text))
            page.on("request", lambda it: url not in it.url and problems.append(it.url))
            page.goto(f"{url}?token=secret#/{route}")
            return page

        yield open_page
    assert problems == []


def expect_a_picture(image):
    expect(image).not_to_have_js_property("naturalWidth", 0)


def test_the_printed_address_is_needed_only_once(serve, tab, campus):
    url = serve(create_app(campus, "secret"))
    page = tab(f"{url}?token=secret")
    expect_a_picture(page.locator(".card img").first)
    assert page.url == url
    page.reload()
    expect_a_picture(page.locator(".card img").first)
    page.close()
    page = tab(f"{url}#/objects/2")
    expect_a_picture(page.locator(".frame img"))
    assert page.context.cookies() == []  # they would go to the servers on other ports too


@pytest.mark.parametrize("query", ["", "?token=wrong"])
def test_without_the_token_the_page_says_what_to_do(serve, tab, rooms, query):
    page = tab(serve(create_app(rooms)) + query)
    expect(page.locator("main")).to_contain_text(ADVICE)
    expect(page.locator("body")).not_to_contain_text("kitchen")


def test_two_viewers_keep_their_own_tokens(serve, tab, rooms):
    urls = {token: serve(create_app(rooms, token)) for token in ("one", "two")}
    for token, url in urls.items():
        tab(f"{url}?token={token}")
    for url in urls.values():
        expect(tab(url).locator(".card")).to_have_count(4)


def test_after_a_restart_the_new_address_revives_open_tabs(serve, tab, rooms):
    app = create_app(rooms, "old")
    url = serve(app)
    page = tab(f"{url}?token=old#/objects/1")
    expect(page.locator("h1")).to_have_text("cup 1")
    app.config["TOKEN"] = "new"
    page.reload()
    expect(page.locator("main")).to_contain_text(ADVICE)
    tab(f"{url}?token=new")
    expect(page.locator("h1")).to_have_text("cup 1")
    expect(tab(f"{url}?token=old#/objects/2").locator("h1")).to_have_text("hand 2")


def test_a_browser_that_blocks_storage_keeps_the_token_in_the_address(serve, tab, rooms):
    page = tab("about:blank")
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw Error() }})")
    page.goto(f"{serve(create_app(rooms, 'secret'))}?token=secret")
    page.locator(".card").first.click()
    page.reload()
    expect(page.locator("h1")).to_have_text("cup 1")


def test_the_gallery_filters_and_turns_pages(visit, rooms):
    page = visit(rooms, "objects?limit=3")
    titles = page.locator(".card h3")
    expect(titles).to_have_text(["cup 1", "hand 2", "wine glass 3"])
    page.get_by_text("Next page").click()
    expect(titles).to_have_text(["cup 4"])
    page.select_option("[name=label]", "cup")
    expect(titles).to_have_text(["cup 1", "cup 4"])
    page.select_option("[name=zone]", "Sink")
    expect(titles).to_have_text(["cup 1"])
    page.fill("[name=since]", "soon")
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_contain_text("'soon' is not a time")


def test_an_object_s_page_tells_its_life_and_the_evidence(visit, rooms):
    page = visit(rooms, "objects/1")
    expect(page.locator(".heading")).to_contain_text("Last touched byhand 2")
    expect(page.locator(".lanes").first).to_contain_text("in Sink")
    expect(page.locator(".relations li").first).to_contain_text("hand 2 holds cup 1")
    visits = page.locator(".verdict.visit")
    expect(visits.locator(".badge")).to_have_text(["seen before", "seen before", "new"])
    expect(visits.first).to_contain_text("by looks, threshold 0.60")
    expect(visits.nth(1).locator(".score")).to_have_text(["0.90", "0.20"])
    expect(visits.nth(1)).to_contain_text("runner-up: wine glass 3")

    page.locator(".bar.new").click()
    expect(page.locator(".chosen .badge")).to_have_text("new")
    page.get_by_text("1 more sighting in this visit").click()
    expect(page.locator(".verdict.sighting")).to_contain_text("for 9 s")


def test_a_long_life_is_paged(visit, rooms):
    with building(rooms) as build:
        video = build.video("long.mp4", duration=200)
        for start in range(0, 200, 10):
            build.sighting(1, video, start, start + 1)
    page = visit(rooms, "objects/1")
    expect(page.locator(".verdict")).to_have_count(20)
    page.get_by_text("3 earlier visits").click()
    expect(page.locator(".verdict")).to_have_count(3)


def test_a_click_shows_the_moment_with_its_box(visit, campus):
    memory = Memory(campus)
    view = next(memory.sightings(1)).views[:3][-1]
    (box,) = (box for box in memory.boxes(1, view.frame) if box.object_id == 1)
    page = visit(campus, "objects/1")
    page.get_by_label("Frame").press("End")
    expect(page.locator(".caption")).to_contain_text(f"frame {memory.object(1).last_seen.frame}")
    page.locator(".verdict").last.locator("button").last.click()
    expect(page.locator(".caption")).to_have_text(re.compile(f"frame {view.frame}$"))

    frame, drawn = page.evaluate(  # both at once, as a frame may be drawn again
        "['.frame', '.own'].map(it => document.querySelector(it).getBoundingClientRect().toJSON())"
    )
    scale = memory.video().width / frame["width"]
    corner = (drawn["x"] - frame["x"]) * scale, (drawn["y"] - frame["y"]) * scale
    assert corner == pytest.approx((max(box.left, 0), max(box.top, 0)), abs=2)
    assert drawn["height"] * scale == pytest.approx(box.bottom - box.top, abs=2)


def test_a_missing_video_leaves_the_crops(visit, campus, film):
    film.unlink()
    page = visit(campus, "objects/1")
    expect(page.locator(".missing")).to_contain_text("video.mp4 is no longer at")
    expect_a_picture(page.locator(".missing img"))
    expect_a_picture(page.locator(".verdict img").first)


@pytest.mark.parametrize(("key", "becomes"), [("1", 1), ("n", 4)])
def test_one_key_settles_an_unsure_object(visit, rooms, key, becomes):
    page = visit(rooms, "unsure")
    expect(page.locator("h1")).to_contain_text("cup 4")
    with writing(rooms):
        page.keyboard.press(key)
        expect(page.locator("#notice")).to_contain_text("being written by another run")
    page.keyboard.press("s")
    page.get_by_text("Start again").click()
    expect(page.locator(".candidate h3")).to_have_text(["cup 1", "wine glass 3"])
    page.keyboard.press(key)
    expect(page.locator(".empty")).to_contain_text("Nothing is unsure")
    expect(page.locator("#unsure-count")).to_be_empty()
    settled = Memory(rooms).object(4)
    assert (settled.id, settled.provisional) == (becomes, False)


def test_users_text_stays_text(visit, rooms):
    for table, column in (("objects", "label"), ("videos", "name"), ("states", "zone")):
        rows(rooms, f"UPDATE {table} SET {column} = ?", MARKUP)
    page = visit(rooms, "unsure")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    page.locator(".candidate a").first.click()
    page.get_by_label("Name").press_sequentially(f"{MARKUP}n1\n")  # no longer keys of the queue
    expect(page.locator("h1")).to_contain_text(f"{MARKUP}n1")
    assert page.locator(".x").count() == 0
    page.get_by_role("link", name="Objects").click()
    expect(page.locator(".card h3").first).to_contain_text(f"{MARKUP}n1")
    assert page.locator(".x").count() == 0
    assert Memory(rooms).object(4).provisional


def test_search_by_photo(visit, campus):
    memory = Memory(campus)
    crop = memory.crop(memory.views(2)[0].id)
    page = visit(campus, "find")
    page.get_by_label("whole photo").check()
    file = {"name": "who.jpg", "mimeType": "image/jpeg", "buffer": crop}
    page.set_input_files("[type=file]", file)
    expect(page.locator(".finding header")).to_contain_text("The whole photo is person 2")
    page.locator(".card.chosen").click()
    expect(page.locator("h1")).to_have_text("person 2")
