"""What a planner does, by mouse and keyboard."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.app.pages import TODAY, grow, in_days, order


@pytest.fixture
def site(api):
    """6 kg of Oak is due in four days and 4 kg in five, but 7 kg is ordered for the fourth."""
    grow(api, trays=["T1", "T2", "T3"], due_in=4)
    grow(api, trays=["T4", "A/5"], due_in=5)
    order(api, 7, customer="Corner shop")
    api.night(in_days(-1))


def test_a_planner_finds_a_shortfall_moves_a_harvest_to_fill_it_and_downloads_the_plan(site, page, address):
    assert page.url == f"{address}/desk/plan"
    expect(page.locator(".cell.short")).to_have_count(1)
    page.locator(".cell.short").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("Ordered: 7.0 kg")
    page.locator(".cell.short").click()
    expect(page.get_by_text("Corner shop")).to_be_visible()

    page.get_by_label("The day after").click()
    page.get_by_role("link", name="A/5").click()
    page.locator(".plot .hover").first.hover()
    expect(page.get_by_role("tooltip")).to_contain_text("Scanned: 0.6 cm")
    page.get_by_label("Harvest on").fill(str(in_days(4)))
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_text("less than planned")).to_be_visible()
    page.get_by_role("button", name="Save as the plan").click()
    expect(page.get_by_role("status")).to_contain_text("The plan now cuts tray A/5")

    page.get_by_role("link", name="Plan", exact=True).click()
    expect(page.locator(".stat", has_text="Short of orders")).to_contain_text("0.0 kg")
    expect(page.locator(".cell.short")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.suggested_filename == f"plan-{TODAY}.csv"
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["date"], row["trays"], float(row["ordered_kg"])) for row in rows] == [
        (str(in_days(4)), "4", 7),
        (str(in_days(5)), "1", 0),
    ]


def test_the_floor_shows_one_zone_at_a_time_and_opens_the_tray_that_is_clicked(site, api, page):
    name = "<img src=x onerror=alert(1)>"
    api.plant(name, in_days(-5), "<script>")
    place = {"tray_id": name, "placed_at": f"{in_days(-5)}T00:00:00Z", "x_m": 0, "y_m": 4, "zone": "<b>rack"}
    api.ok("POST", "/placements", [place])
    api.plant("Nowhere", in_days(-5))
    page.get_by_role("link", name="Floor").click()
    floor = page.locator(".floor")
    expect(page.get_by_label("Zone").locator("option")).to_have_text(["<b>rack", "No position", "No zone"])
    page.get_by_label("Zone").select_option("No zone")
    expect(floor).to_have_attribute("data-drawn", "5")
    page.get_by_role("button", name="Light").click()
    expect(floor.locator(".scale")).to_contain_text("mol/m²")

    page.get_by_label("Zone").select_option("<b>rack")
    expect(floor).to_have_attribute("data-drawn", "1")
    page.locator("canvas").hover()
    expect(page.get_by_role("tooltip")).to_contain_text(f"{name} · <script>")
    page.locator("canvas").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"Tray {name}")
    page.go_back()
    expect(page.get_by_label("Zone")).to_have_value("<b>rack")


def test_a_chosen_file_is_previewed_at_once_and_imported_without_choosing_it_again(api, page):
    page.get_by_role("link", name="Upload plantings").click()
    rows = f"Tray;Variety;Transplanted on\nT1;Feuille de chêne;{in_days(-3)}\n".encode()
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "crops.csv", "mimeType": "text/csv", "buffer": rows}
    )
    expect(page.get_by_role("cell", name="Feuille de chêne")).to_be_visible()
    assert api.ok("GET", "/trays") == []
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("status")).to_contain_text("Imported plantings: 1 new")
    assert [tray["variety"] for tray in api.ok("GET", "/trays")] == ["Feuille de chêne"]


def test_a_harvest_is_recorded_from_its_tray_and_undone(site, api, page):
    page.get_by_label("Find a tray").fill("t2")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Harvest or discard").click()
    page.get_by_label("Weight, g").fill("1720")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("1,720 g")
    assert api.ok("GET", "/trays/T2/plantings")[-1]["harvest_mass_g"] == 1720
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("Undid")
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(re.compile("/desk/sign-in$"))


def test_every_page_fits_a_phone(site, page):
    page.set_viewport_size({"width": 360, "height": 740})
    details = ("tray?id=T1", f"day?on={in_days(4)}", f"batch?variety=Oak&transplanted_on={in_days(-20)}")
    for name in ("plan", "floor", "trays", "record", "accuracy", "alerts", "upload", *details):
        assert page.goto(f"/desk/{name}").ok
        assert page.locator("html").evaluate("root => root.scrollWidth - root.clientWidth") == 0, name


def test_a_trays_warning_is_in_view_on_a_phone(site, api, page):
    api.plant("Late", in_days(-30), planned_harvest_on=str(in_days(-3)))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/desk/trays")
    expect(page.locator(".tag:visible", has_text="Overdue")).to_be_in_viewport(ratio=1)
