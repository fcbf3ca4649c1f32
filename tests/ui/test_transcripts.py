"""Chats read as turns, text reads as text, images show and sounds play."""

import pytest
from playwright.sync_api import expect

EVALS = r"""
    import base64, io, os, struct, wave, zlib
    from evaldeco import eval_case, log

    NEW = bool(os.environ.get("NEW"))

    def png(width):
        def chunk(kind, data):
            size, check = (struct.pack(">I", n) for n in (len(data), zlib.crc32(kind + data)))
            return size + kind + data + check
        rows = zlib.compress((b"\0" + b"\x46\x55\xd6" * width) * 40)
        head = struct.pack(">IIBBBBB", width, 40, 8, 2, 0, 0, 0)
        chunks = chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
        return b"\x89PNG\r\n\x1a\n" + chunks

    def silence():
        with wave.open(file := io.BytesIO(), "wb") as sound:
            sound.setparams((1, 2, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(16000))
        return file.getvalue()

    def url(mime, data):
        return f"data:{mime};base64,{base64.b64encode(data).decode()}"

    SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(2)</script></svg>'

    def chat():
        turns = [{"role": "user", "content": [
            {"type": "text", "text": "What is this?"},
            {"type": "image_url", "image_url": {"url": url("image/png", png(30))}}]}]
        for n in range(8):
            query = "wrong" if NEW and n == 5 else f"page {n}"
            call = {"name": f"tool{n}", "arguments": f'{{"query": "{query}"}}'}
            turns += [{"role": "assistant", "tool_calls": [{"id": f"c{n}", "function": call}]},
                      {"role": "tool", "tool_call_id": f"c{n}", "content": "found it. " * 8000}]
        return [*turns, {"role": "assistant", "content": "A blue box."}]

    def unchanged(output):
        return not NEW

    @eval_case(data=[{"input": k} for k in ("chat", "letter", "media", "svg")], scorers=[unchanged])
    def shown(kind):
        log(messages=[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
        return {
            "chat": chat(),
            "letter": {"to": "Ada", "body": f"Dear Ada,\n\nIt is {'late' if NEW else 'sent'}."},
            "media": {"picture": png(90 if NEW else 60), "speech": silence()},
            "svg": [png(20), SVG, SVG.decode(), url("image/svg+xml", SVG), url("image/png", SVG)],
        }[kind]
"""


@pytest.fixture(scope="module")
def shown(site):
    site.write("shown.eval.py", EVALS)
    before, after = (
        site.json("run", "shown.eval.py", "--json", env={"NEW": new})["run_id"] for new in ("", "1")
    )
    site.cli("export", after, "--format", "html", "--against", before, "-o", "shown.html")
    return {
        "row": f"{site.url}runs/{after}/rows/{{}}?against={before}",
        "compare": f"{site.url}compare?from={before}&to={after}",
        "report": (site.root / "shown.html").as_uri(),
    }


def width_of(image):
    image.scroll_into_view_if_needed()
    return image.evaluate("image => image.decode().then(() => image.naturalWidth)")


def test_a_returned_chat_keeps_every_tool_call_and_a_logged_one_reads_as_turns(shown, page):
    page.goto(shown["row"].format(0))
    output = page.locator("#answer .output")
    expect(output.locator(".tool-name")).to_have_text(
        [f"{words} tool{n}" for n in range(8) for words in ("calls", "result of")]
    )
    assert width_of(output.locator('[data-role="user"] img')) == 30
    expect(page.locator("#logs .role")).to_have_text(["user", "assistant"])


@pytest.mark.parametrize("place", ["compare", "report"])
def test_changes_show_in_chats_texts_and_media_and_nothing_runs(shown, page, place):
    page.goto(shown[place])
    chat, letter, media, svg = (page.locator(".pair, .report-row").nth(n) for n in range(4))
    expect(chat.locator("mark:visible")).to_have_text(["page 5", "wrong"])
    assert chat.bounding_box()["height"] < 1000
    expect(chat.locator(".after .tool-call:visible")).to_have_count(1)
    assert letter.locator(".after dd").last.inner_text() == "Dear Ada,\n\nIt is late."
    expect(letter.locator("mark")).to_have_text(["sent", "late"])
    assert [width_of(each) for each in media.locator(".whole-differs img").all()] == [60, 90]
    media.click(position={"x": 5, "y": 60})  # A browser plays sound only after a gesture.
    assert media.locator("audio").last.evaluate("a => a.play().then(() => a.duration)") == 1
    expect(svg.locator(".after img")).to_have_count(1)
    expect(svg.locator(".after")).to_contain_text("<script>alert(2)</script>")


def test_media_is_served_by_its_real_type_and_in_ranges(shown, site, page):
    page.goto(shown["row"].format(2))
    address = page.locator("#answer audio").evaluate("audio => audio.src")
    part = page.request.get(address, headers={"Range": "bytes=0-3"})
    assert (part.status, part.body(), part.headers["content-type"]) == (206, b"RIFF", "audio/wav")
    assert part.headers["x-content-type-options"] == "nosniff"
    assert page.request.get(f"{site.url}media/{'0' * 32}").status == 404
