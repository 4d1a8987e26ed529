"""A real browser, for the tests of the live page."""

import contextlib
import re
import shutil

import numpy as np
import pytest

import harness

# The canvases' margins.
LEFT, RIGHT = 60, 16


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, name):
        return self.driver.find_element("id", name)

    def wait_for(self, name, pattern):
        try:
            return harness.wait_for(lambda: re.search(pattern, self.find(name).text), pattern)
        except AssertionError as error:
            error.add_note(f"{name} says {self.find(name).text!r}; errors: {self.errors()}")
            raise

    def pixels(self, name):
        """[y, x, colour]"""
        script = """const canvas = document.getElementById(arguments[0]);
            const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            const hex = Array.from(image.data, (byte) => byte.toString(16).padStart(2, "0"));
            return [canvas.width, hex.join("")];"""
        width, data = self.driver.execute_script(script, name)
        return np.frombuffer(bytes.fromhex(data), "u1").reshape(-1, width, 4)[..., :3].astype(int)

    def errors(self):
        return [
            line["message"] for line in self.driver.get_log("browser") if line["level"] == "SEVERE"
        ]

    def open(self, port, view=""):
        self.driver.get("about:blank")
        self.driver.get(f"http://127.0.0.1:{port}/{view}")

    def click(self, name):
        self.find(name).click()

    def choose(self, name, value):
        from selenium.webdriver.support.ui import Select

        def has_chosen():
            menu = Select(self.find(name))
            if value in [option.get_attribute("value") for option in menu.options]:
                menu.select_by_value(value)
                return True
            return False

        harness.wait_for(has_chosen, f"{value} in the menu {name}")

    def type(self, name, text):
        self.find(name).clear()
        self.find(name).send_keys(text, "\t")

    def point(self, name, share):
        """Returns actions that begin at this share of a plot's width."""
        from selenium.webdriver import ActionChains

        width = self.find(name).size["width"]
        x = LEFT + share * (width - LEFT - RIGHT) - width / 2
        return ActionChains(self.driver).move_to_element_with_offset(self.find(name), round(x), 0)

    def find_colour(self, name, colour):
        """Returns the y of the pixels near this colour, and their x as a share of the plot."""
        pixels = self.pixels(name)[:-24, LEFT:-RIGHT]
        y, x = np.nonzero(abs(pixels - list(bytes.fromhex(colour))).max(axis=-1) < 36)
        return y, x / pixels.shape[1]

    def wait_for_url(self, words):
        harness.wait_for(lambda: words in self.driver.current_url, f"{words} in the URL")


@contextlib.contextmanager
def open_browser(downloads):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    for flag in (
        "headless=new",
        "no-sandbox",
        "disable-dev-shm-usage",
        "window-size=1200,900",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(
        options=options, service=webdriver.chrome.service.Service(shutil.which("chromedriver"))
    ) as driver:
        yield Page(driver)
