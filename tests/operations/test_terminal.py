from tests.processes import Traycast, reachable_folder


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    with reachable_folder() as home:
        traycast, file = Traycast(home), home / "plantings.csv"
        traycast.init()
        file.write_text("tray_id,variety,transplanted_on\nT1,Mâche,2025-04-22\n", encoding="utf-8")
        traycast.environment["PYTHONIOENCODING"] = "ascii"
        assert r"M\xe2che" in traycast.run("import", "plantings", file, "--dry-run").stdout
