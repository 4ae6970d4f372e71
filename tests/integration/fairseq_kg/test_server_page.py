"""The web page in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from fixtures.server import wait_until

BROWSER_NAMES = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
DROP_FILE = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser_page():
    executable_path = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    assert executable_path, f"install one of {BROWSER_NAMES}"
    expect.set_options(timeout=30_000)
    arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=arguments).new_page()


def test_text_glossary_and_files(browser_page, start_server):
    page, server, errors = browser_page, start_server(api_key="secret"), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and errors.append(message.text))
    page.goto(server.url)
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type("secret\n")
    expect(page.get_by_label("English")).to_be_focused()
    page.keyboard.insert_text("🙂 warn <img> tray")
    output = page.get_by_role("region", name="German")
    expect(output).to_have_text("🙂 WARN <IMG> TRAY")
    expect(page.get_by_label("Warnings")).to_have_text("Warning, truncated: <b>too short</b>")

    page.get_by_label("New term", exact=True).focus()
    page.keyboard.type("tray")
    page.keyboard.press("Tab")
    page.keyboard.type("Schale\n")
    expect(output.locator("mark")).to_have_text("Schale")
    page.get_by_label("English").fill("invalid")
    expect(page.get_by_role("alert")).to_have_text("Error: the text is invalid")
    expect(output).to_be_empty()
    page.reload()
    page.get_by_label("Terms").get_by_label("Translation").fill("Wanne")
    page.keyboard.press("Enter")
    wait_until(lambda: server.translate_text("tray", auth_key="secret") == "Wanne")

    page.evaluate(DROP_FILE, ["a.html", "<p>warn tray</p>"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download a.de.html").click()
    assert download.value.path().read_text() == "<p>WARN Wanne</p>"
    expect(page.get_by_label("Warnings")).to_contain_text("(line 1)")
    page.locator("#file").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"x,y\na,b"})
    expect(page.get_by_role("alert")).to_contain_text("choose the columns")
    page.get_by_label("Columns of a table").fill("y")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Download a.de.csv")).to_be_visible()
    with page.expect_response(lambda response: response.request.method == "GET"):  # the first status
        page.evaluate(DROP_FILE, ["a.txt", "block"])
    page.get_by_role("button", name="Cancel").click()
    wait_until(lambda: server.get_metric("documents") == 0)

    page.get_by_role("button", name="Remove tray").click()
    expect(page.get_by_label("Terms").get_by_role("listitem")).to_have_count(0)
    assert server.translate_text("tray", auth_key="secret") == "TRAY" and errors == []


def test_page_of_another_origin_cannot_submit_a_form(browser_page, server, loopback):
    loopback.files["form"] = f"""<html><form method=post action="{server.url}/translate?source=en&target=de">
        <input name=q value=one><button>Submit</button></form>""".encode()
    browser_page.goto(f"http://127.0.0.1:{loopback.server_port}/form")
    with browser_page.expect_response("**/translate?*") as response:
        browser_page.get_by_role("button").click()
    assert (response.value.status, server.translator.batches) == (403, [])
