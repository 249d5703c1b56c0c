"""Headless Chromium, cut off from the network."""

import os
import shutil
import time

from selenium import webdriver

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


def has_chromium():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def downloaded(browser, folder):
    """The file of marks that the open report saves."""
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    browser.find_element("id", "download").click()
    marks, deadline = folder / "marks.jsonl", time.monotonic() + 20
    while not (marks.exists() and marks.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.05)
    return marks
