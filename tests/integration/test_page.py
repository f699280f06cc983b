"""--format html, in a real browser."""

import os
import re
import shlex
import shutil

import pytest
from harness import PARSPAN, PROGRAMS, ask, build, line_of, new_folder, record, run
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from test_job import record_late_job

ARGUMENT = "<!--<blink>argument</blink>"
FILE = '<blink a="b">&lt;.c'


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1200,900"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def show(browser):
    """Opens a verb's page. Afterwards no user's text has become markup, and nothing has failed."""

    def open_page(verb, *arguments):
        path = new_folder() / "page.html"
        done = run(PARSPAN, verb, "--format", "html", *arguments, cwd=path.parent)
        path.write_text(done.stdout)
        browser.get(path.as_uri())
        return browser

    yield open_page
    assert browser.get_log("browser") == []
    assert not all_of(browser, "blink, img, link[href^=http], script[src]")
    assert not re.search(r"\b(NaN|undefined|null|Infinity)\b", text_of(browser, "main"))


@pytest.fixture(scope="module")
def program():
    return build(shutil.copy(PROGRAMS / "page.c", new_folder() / FILE))


@pytest.fixture(scope="module")
def folder(program):
    return record(program, ARGUMENT)


def all_of(scope, selector):
    return scope.find_elements(By.CSS_SELECTOR, selector)


def text_of(scope, selector):
    return "\n".join(element.text for element in all_of(scope, selector))


def section(page, title):
    return page.find_element(By.XPATH, f"//section[h2='{title}']")


def button(scope, label):
    return scope.find_element(By.XPATH, f".//button[.='{label}']")


@pytest.mark.timing
def test_the_verdict_comes_first_and_users_text_stays_text(show, folder):
    page = show("report", folder)
    assert all_of(page, "main > *")[0].text == ask("report", folder)["verdict"].replace("`", "")
    assert ARGUMENT in text_of(page, "header") and ARGUMENT in page.title
    assert "</script><blink>region</blink>" in section(page, "Regions").text
    assert f"{FILE}:{line_of('page.c', 'task')}" in section(page, "Critical path").text
    assert "</script><blink>source</blink> &amp;" in section(page, "Source").text
    assert all_of(section(page, "Parallelism along the critical path"), "polyline")


@pytest.mark.timing
def test_a_slider_shows_what_whatif_gives(show, folder):
    part = section(show("report", folder), "Predicted speed-up")
    curve = all_of(part, "figure > svg")[0].get_attribute("innerHTML")
    all_of(part, "input")[0].send_keys(Keys.END)
    assert all_of(part, "figure > svg")[0].get_attribute("innerHTML") != curve
    after = ask(*shlex.split(text_of(part, "pre"))[1:])["after"]
    shown = float(all_of(part, "dd")[-1].text.split()[0])
    assert shown == pytest.approx(after["parallelism"], rel=0.01)
    assert shown > 1.2 * ask("report", folder)["parallelism"]


def test_the_flame_graph_switches_and_zooms(show, folder):
    part = section(show("report", folder), "Flame graph")

    def load():
        return all_of(part, "[aria-label^='load']")[0]

    on_the_path = load().size["width"]
    button(part, "Work").send_keys(Keys.ENTER)
    assert load().size["width"] < 0.7 * on_the_path
    load().click()
    assert load().size["width"] == all_of(part, ".flame")[0].size["width"]


def test_sites_sort(show, folder):
    part = section(show("report", folder), "Critical path")
    button(part, "count").click()
    assert all_of(part, "td:nth-child(5)")[0].text == "32"
    button(part, "count").click()
    assert all_of(part, "td:nth-child(5)")[-1].text == "32"


def test_light_and_dark(show, folder):
    page = show("report", folder)
    before = all_of(page, "body")[0].value_of_css_property("background-color")
    button(page, "Light / dark").click()
    assert all_of(page, "body")[0].value_of_css_property("background-color") != before


def test_a_source_that_changed_is_not_shown(show):
    source = shutil.copy(PROGRAMS / "page.c", new_folder() / "page.c")
    folder = record(build(source))
    os.utime(source, (0, folder.stat().st_mtime + 100))
    assert "changed since the run" in section(show("report", folder), "Source").text


@pytest.mark.parametrize("verb, options, title", [
    ("whatif", ["--parallelize", "load=8"], "Critical path by site"),
    ("advise", [], "Fixes, in order"),
    ("predict", [], "Against what was recorded"),
    ("diagnose", [], "POP efficiencies"),
])
def test_a_profile_s_other_pages(show, folder, verb, options, title):
    assert all_of(section(show(verb, *options, folder), title), "td, li")


@pytest.mark.timing
def test_the_page_has_the_findings_in_their_order(show, folder):
    names = [finding["property"] for finding in ask("diagnose", folder)["findings"]]
    headings = [heading.text for heading in all_of(show("diagnose", folder), "h3")]
    assert names and [text.split(":")[0] for text in headings if " lost, " in text] == names
    page = show("report", folder)
    assert all_of(page, "h2")[0].text == "What stops it"
    assert all_of(page, "h3")[0].text == "1. " + ask("report", folder)["findings"][0]["property"]


@pytest.mark.timing
def test_places_link_to_their_source_which_has_the_whole_path(show):
    folder = record(build(PROGRAMS.parent.parent / "docs/example/mergesort.c"))
    page = show("report", folder)
    for scope in all_of(page, ".verdict") + [section(page, "What stops it")]:
        links = all_of(scope, "a")
        assert len(links) == len(re.findall(r"mergesort\.c:\d+", scope.text)) - len(
            re.findall(r"mergesort\.c:\d+", text_of(scope, "pre"))) > 0
    links[0].click()
    line = ask("report", folder)["findings"][0]["code"]["line"]
    assert text_of(page, ".marked:target .line") == links[0].text.split(":")[1] == str(line)
    shares = re.findall(r"[\d.]+", text_of(section(page, "Source"), ".bar.hot"))
    assert sum(map(float, shares)) > 90


def test_another_machine_can_be_chosen_and_back_resets_the_controls(show, folder):
    page = show("report", folder)
    part = section(page, "Predicted speed-up")
    assert all(slider.accessible_name for slider in all_of(part, "input"))
    all_of(part, "option")[1].click()
    forecast = ask("report", folder, "--machine", "grace-72")["forecast"]
    assert text_of(part, "dt").startswith("On 72 cores")
    assert float(all_of(part, "dd")[0].text[:-1]) == pytest.approx(forecast["speedup"], rel=0.01)
    page.get("about:blank")
    page.back()
    part = section(page, "Predicted speed-up")
    is_elsewhere = all_of(part, "select")[0].get_property("selectedIndex") > 0
    assert text_of(part, "dt").startswith("On 72" if is_elsewhere else "On 64")


def test_a_phone_shows_labels_and_names(browser, show, folder):
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        page = show("report", folder)
        assert page.execute_script("return document.documentElement.scrollWidth") <= 390
        ticks = all_of(page, ".chart > svg > text:not([transform])")
        assert ticks and min(tick.size["height"] for tick in ticks) >= 11
        names = [cell.rect for cell in all_of(page, "td.name")]
        assert names and max(box["x"] + box["width"] for box in names) <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.timing
def test_locks(show):
    page = show("report", record(build("properties.c", "gcc", "-latomic"), "critical_contention"))
    assert all_of(section(page, "Locks"), "td a") and "critical-contention" in text_of(page, "h3")


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="Open MPI is not installed")
def test_ranks(show):
    folder = new_folder() / "profile"
    run("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader",
        "-n", 2, PARSPAN, "record", "-o", folder, "--", build("mpi-tasks.c", "mpicc.openmpi"))
    assert len(all_of(section(show("report", folder), "Ranks"), "tbody tr")) == 2


@pytest.mark.timing
def test_diff(show, program):
    page = show("diff", "--threads", "1,2", "--", program, ARGUMENT)
    sites = section(page, "Own work by site")
    assert FILE in sites.text and ARGUMENT in text_of(page, "header")
    assert all_of(page, "main > *")[0].get_attribute("class") == "verdict"
    button(sites, "base").click()
    scales = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}
    shown = re.findall(r"([\d.]+) (\w+)", text_of(sites, "td:nth-child(2)"))
    times = [float(number) * scales[unit] for number, unit in shown]
    assert len(times) > 1 and times == sorted(times, reverse=True)


def test_variance(show):
    folder = record(build("steps.c"), "steady", threads=1, env={"RUN_MS": 500})
    assert all_of(section(show("variance", folder), "Slowdown over time"), "rect > title")


@pytest.mark.slow
def test_model(show):
    command = ["env", "N={n}", build("scaling.c"), "overtaken"]
    page = show("model", "--param", "n=2,4,6,8,10", "--at", "n=40", "--", *command)
    fits = section(page, "Fits")
    assert len(all_of(all_of(fits, "figure > svg")[0], "circle")) >= 5
    whole = text_of(fits, "h3")
    all_of(fits, "option")[1].click()
    assert text_of(fits, "h3") != whole and "Span" in section(page, "At n=40").text


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="loops rewrites x86-64 code")
def test_loops(show):
    page = show("loops", "--", build("loop-kernels.c", "gcc", "-lm"), 6, "division")
    card = all_of(page, "section")[0]
    assert "division" in text_of(card, "h2") and "no division" in text_of(card, "dt")
    assert "has the best fix" in text_of(page, ".verdict")
    assert all_of(card, "dd .bar") and all_of(page, "tbody .bar")


def test_doctor(show):
    assert len(all_of(show("doctor"), "tbody tr")) == len(ask("doctor")["checks"])


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--max-size", "1M")], ids=["whole", "folded"])
def test_many_tasks_make_a_small_page(show, options):
    page = show("report", record(build("long-runs.c"), "tiny_tasks", threads=1, options=options))
    assert "635,621" in section(page, "This run").text and len(page.page_source) < 1e6


def test_a_jobs_path_goes_from_rank_to_rank(show):
    page = show("report", record_late_job())
    picture = page.find_element(By.XPATH, "//section[contains(h2, 'from rank to rank')]")
    titles = [title.get_attribute("textContent") for title in all_of(picture, "circle title")]
    assert any(title.startswith("rank 1: the serial code") for title in titles)
    assert "refine" in section(page, "Critical path across the ranks").text
