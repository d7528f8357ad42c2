"""Real servers on free loopback ports, and a browser to open them in."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from io import BytesIO

import httpx
import pytest
from conftest import COMMAND, HOPPER
from PIL import Image, ImageOps


@contextmanager
def listening(command, stdout=subprocess.DEVNULL, cwd=None, **environment):
    """The process, and the address that it printed."""
    environment = os.environ | {"MORPHSCAN_MATCHER": "", "MORPHSCAN_API_KEY": ""} | environment
    with subprocess.Popen(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, cwd=cwd, env=environment
    ) as process:
        try:
            first_line = process.stderr.readline()
            assert "http://" in first_line, first_line + process.stderr.read()
            address = first_line.split()[-1]
            httpx.get(httpx.URL(address).join("/healthz"), timeout=60).raise_for_status()
            yield process, address
        finally:
            process.terminate()


def serving(*arguments, **options):
    return listening([*COMMAND, "serve", "--port", "0", "--workers", "1", *map(str, arguments)], **options)


def reviewing(results, *arguments, port=0, **options):
    return listening([*COMMAND, "review", str(results), "--port", str(port), *map(str, arguments)], **options)


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("no chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield browser
        browser.close()


@contextmanager
def watched_page(browser):
    """A page that fails its test if a script raises, or if anything is asked of another host."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    urls, errors = [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.unroute_all(behavior="ignoreErrors")
    page.context.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in urls)


def encoded(image, format="PNG"):
    file = BytesIO()
    image.save(file, format)
    return file.getvalue()


def tilted_reference():
    """Grace Hopper mirrored, at three quarters of the size, and turned by 12 degrees."""
    image = ImageOps.mirror(Image.open(HOPPER)).resize((384, 450))
    return encoded(image.rotate(12, Image.Resampling.BICUBIC))
