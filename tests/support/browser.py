"""Headless Chromium, for the browser tests and the screenshots."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)


class Browser(webdriver.Chrome):
    def __init__(self, profile_dir):
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in (*_FLAGS.split(), f"--user-data-dir={profile_dir}"):
            options.add_argument(flag)
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # it does not start as root otherwise
        super().__init__(options, webdriver.ChromeService(DRIVER))

    def select(self, selector):
        return self.find_element(By.CSS_SELECTOR, selector)

    def press(self, *keys):
        self.switch_to.active_element.send_keys(*keys)

    def wait_for(self, condition):
        """Until the JavaScript expression holds on a page that has loaded."""
        script = f"return document.readyState == 'complete' && ({condition})"
        WebDriverWait(self, 30, poll_frequency=0.05).until(lambda _: self.execute_script(script))

    def sign_in(self, url, token):
        self.get(url)
        self.wait_for("document.activeElement.name == 'token'")
        self.press(token, Keys.ENTER)
        self.wait_for("!document.title.startsWith('Sign in')")

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
