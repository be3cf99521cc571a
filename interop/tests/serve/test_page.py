"""The status page in Chromium. With SCREENSHOTS set to a folder, it leaves pictures there."""

import json
import os
import re
import shutil
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from playwright.sync_api import expect, sync_playwright

from harness import log
from harness.serve import eventually, serving

MARKUP = "<img src=x onerror=alert(1)>"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=30_000)


def write(table, *rows):
    for count in rows:
        write_deltalake(table, pa.table({"id": range(0, count * 7919, 7919)}), mode="append")
    return table


def give_a_past(maintainer, table):
    """Makes a real pass after each of some loads, and dates each a few days before the next."""
    days_ago = [26, 23, 21, 17, 15, 12, 8, 6, 3, 1]
    for day in days_ago:
        write(table, *[3000] * (5 + day % 7))
        maintainer.run(table, "run", "--force", "--config", table.parents[1] / "past.yaml")
    file = table / "_maintainer" / "history.json"
    history = json.loads(file.read_text())
    for run, days in zip(history["runs"], days_ago, strict=True):
        run["at"] = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    file.write_text(json.dumps(history))


@pytest.fixture(scope="module")
def service(maintainer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    lake, policy = folder / "lake", folder / "policy.json"
    short = "{retain: 0, allow_short_retention: true}"
    (folder / "past.yaml").write_text(f"defaults: {{vacuum: {short}}}")
    give_a_past(maintainer, lake / "clicks")
    write(lake / "clicks", 300_000, 30_000, 30_000, *[500] * 9)
    write(lake / "customers", 400_000)
    write(lake / "sessions", 60_000, *[900] * 7)
    write(lake / "payments", 90_000, 15_000, 15_000, *[200] * 6)
    min(log.live_files(write(lake / "orders", *[2000] * 6))).unlink()
    log.commit_path(write(lake / "returns", *[10] * 3), 1).write_text('{"add": {"pa')
    features = {"readerFeatures": ["catalogManaged"], "writerFeatures": ["catalogManaged"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    log.commit_path(write(lake / "ledger", 10), 1).write_text(json.dumps(protocol))
    maintainer.run(lake / "payments", "pause", "--for", "6h", "--reason", MARKUP)
    entries = [{"path": str(table), "name": table.name} for table in lake.iterdir()]
    entries = [e | {"mode": "plan-only"} if e["name"] == "sessions" else e for e in entries]
    prices = {"storage_gib_month": 0.023, "compute_hour": 0.1, "currency": "USD"}
    defaults = {"schedule": "@every 1s"}
    policy.write_text(json.dumps({"prices": prices, "defaults": defaults, "tables": entries}))
    with serving(maintainer, policy) as service:

        def settled():
            tables = {table["name"]: table for table in service.status()["tables"]}
            have_run = {name for name, table in tables.items() if "last_run" in table}
            is_backing_off = tables["returns"]["state"] == "backing off"
            return is_backing_off and have_run == tables.keys() - {"payments"}

        eventually(settled, "the broken table's back-off")
        yield service


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH; `source .ci/setup` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, service):
    """Fails a test whose page runs a script, logs an error or asks another host for anything."""
    page, faults = browser.new_page(viewport={"width": 1180, "height": 300}), []
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(service.url) or faults.append(r.url))
    page.goto(service.url)
    yield page
    page.close()
    assert faults == []


def photograph(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, name), full_page=True)


def test_the_worst_come_first(page):
    names = ["orders", "returns", "ledger", "payments", "sessions", "clicks", "customers"]
    states = ["failing", "backing off", "refused", "paused", "work due", "healthy", "healthy"]
    expect(page.locator("#tables .name a")).to_have_text(names)
    expect(page.locator("#tables .state")).to_have_text(states)
    photograph(page, "status-page.png")


def test_search(page):
    for words, names in {"CLI": ["clicks"], "backing": ["returns"], MARKUP: []}.items():
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator("#tables .name a")).to_have_text(names)
    expect(page.locator("main")).to_contain_text(f"No table matches “{MARKUP}”")


def test_a_tile_leads_to_the_tables_that_it_counts(page):
    tiles = {
        "Failing": ["orders", "returns"],
        "Refused": ["ledger"],
        "Waiting": ["payments", "sessions"],
        "Healthy": ["clicks", "customers"],
    }
    for tile, names in tiles.items():
        page.locator(".tiles a", has_text=tile).locator("b").click()
        expect(page.locator("#tables .name a")).to_have_text(names)
        expect(page.locator(".tiles [aria-current]")).to_have_text(f"{tile} {len(names)}")
    page.locator(".tiles a", has_text="Tables").click()
    expect(page.locator("#tables .name a")).to_have_count(7)


def test_the_savings_are_those_of_a_report(page, maintainer, service):
    policy = service.log.with_suffix(".json")
    command = [maintainer.binary, "report", "-c", policy, "--since", "29d", "-o", "json"]
    totals = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["totals"]
    files = f"{totals['files_removed']} → {totals['files_added']}"
    expect(page.locator("#saved dd").first).to_have_text(files)
    expect(page.locator("#estimate")).to_contain_text("An estimate")
    expect(page.locator("#fewer-files rect")).to_have_count(11)
    assert service.status()["totals"]["bytes_freed"] == totals["bytes_freed"] > 0


def test_a_table_shows_the_runs_of_earlier_processes(page):
    page.get_by_role("link", name="clicks").click()
    expect(page.locator("#runs tbody tr")).to_have_count(11)
    expect(page.locator("#runs tbody tr").last).to_contain_text("compact 10 → 1 file")
    for chart in "#files-over-time", "#size-over-time":
        line = page.locator(f"{chart} polyline").bounding_box()
        assert line["width"] > 300
        assert line["height"] > 50
    photograph(page, "history.png")


def test_it_renews_itself_and_says_when(page):
    made = datetime.fromisoformat(page.locator("#made time").get_attribute("datetime"))
    assert abs(datetime.now(UTC) - made) < timedelta(minutes=1)
    expect(page.locator("meta[http-equiv=refresh]")).to_have_attribute("content", "30")


def test_a_table_shows_its_mode_and_an_error_in_the_policy(page, service):
    policy = service.log.with_suffix(".json")
    valid = policy.read_text()
    try:
        policy.write_text(valid.replace("schedule", "shedule"))
        service.process.send_signal(signal.SIGHUP)
        eventually(lambda: service.status().get("policy_error"), "the error")
        page.get_by_role("link", name="sessions").click()
        expect(page.locator("#mode")).to_have_text("plan-only")
        expect(page.locator("#policy-error")).to_contain_text("shedule")
        photograph(page, "plan-only.png")
    finally:
        policy.write_text(valid)
        service.process.send_signal(signal.SIGHUP)
        eventually(lambda: "policy_error" not in service.status(), "the old policy")


def test_the_list_gives_each_cause_in_whole_words(page):
    causes = {"orders": "1 data file is missing", "returns": "damaged", "payments": MARKUP}
    for name, words in causes.items():
        cause = page.locator("#tables tr", has_text=name).locator("small").first
        expect(cause).to_contain_text(words)
        assert cause.evaluate("text => text.scrollWidth <= text.clientWidth")


def test_a_failing_table(page):
    page.get_by_role("link", name="orders").click()
    expect(page.locator("#error")).to_contain_text("put it back from a backup")
    expect(page.locator("#runs")).to_contain_text("compact 5 → 1 file")
    expect(page.locator("#next")).to_have_text(re.compile("now|ago|in |running"))
    photograph(page, "failing.png")


def test_a_paused_table_shows_its_sizes_and_its_plan(page, service):
    page.get_by_role("link", name="payments").click()
    expect(page.locator("main")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("#plan tbody tr").first).to_contain_text("compact")
    sizes = next(t for t in service.status()["tables"] if t["name"] == "payments")["health"][
        "sizes"
    ]
    expect(page.locator("#sizes b")).to_have_text([str(files) for files in sizes])
    heights = [bar.bounding_box()["height"] for bar in page.locator("#sizes rect").all()[:2]]
    assert sum(sizes) == 9
    assert heights[0] > heights[1] > 0
    photograph(page, "paused.png")


@pytest.mark.parametrize("table", ["", "orders", "clicks", "payments"])
def test_nothing_needs_sideways_scrolling_on_a_phone(page, table):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    if table:
        page.get_by_role("link", name=table).click()
    expect(page.locator(".state").first).to_be_in_viewport()
    too_wide = """all => all.filter(e => e.checkVisibility())
        .filter(e => e.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML)"""
    assert page.locator("body *").evaluate_all(too_wide) == []
    assert page.locator("html").evaluate("html => html.scrollWidth") == 360
    photograph(page, f"phone-{table}.png")
