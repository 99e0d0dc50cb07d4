import json

import numpy as np
import pytest

from app.cli import depth as commands
from app.cli.frame_files import open_frame
from ingest.depth.camera import Camera
from ingest.depth.frames import encode_png
from ingest.depth.refusal import Refusal
from ingest.errors import BadInput
from tests.ingest.depth.scenes import among, calibration, camera, frame
from tests.real_data import REAL_DATA, needs_real_data
from tests.robot.recordings import record

REAL = REAL_DATA / "depth"
METADATA = (
    "Frame Info: \nType,Depth\nFormat,Z16\nResolution x,424\nResolution y,240\n\nIntrinsic:,\nFx,212.800003\n"
)


def vga(fx=615.0):
    return Camera(
        width=640,
        height=480,
        fx=fx,
        fy=fx,
        ppx=320,
        ppy=240,
        depth_scale_m=0.001,
        tray_width_cm=100,
        tray_length_cm=100,
    )


@pytest.fixture(scope="module")
def depth():
    return frame(among(0.1))


@pytest.fixture
def calibrated(tmp_path):
    path = tmp_path / "calibration.json"
    path.write_text(calibration().model_dump_json())
    return path


def calibrate(folder, empty_frame, described, region=None):
    (folder / "camera.json").write_text(described.model_dump_json())
    commands.calibrate(empty_frame, folder / "camera.json", folder / "out.json", region)
    return folder / "out.json"


def printed(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines() if line.startswith("{")]


def test_every_kind_of_file_gives_the_same_height(tmp_path, depth, capsys):
    (tmp_path / "empty.png").write_bytes(encode_png(frame(among(0.0))))
    (tmp_path / "a.PNG").write_bytes(encode_png(depth))
    np.save(tmp_path / "b.npy", depth)
    np.save(tmp_path / "metres.npy", np.where(depth, depth / 1000, np.nan)[..., None])
    depth.tofile(tmp_path / "c_Depth.raw")
    (tmp_path / "c_Depth_metadata.csv").write_text(METADATA)
    lens = camera().model_dump(include={"fx", "fy", "ppx", "ppy"})
    record(tmp_path / "d.db3", [depth * 4] * 2, depth_scale_m=0.00025, lens=lens)
    frames = [tmp_path / name for name in ("a.PNG", "b.npy", "metres.npy", "c_Depth.raw", "d.db3")]

    commands.measure(frames, calibrate(tmp_path, tmp_path / "empty.png", camera()), True, tmp_path / "maps")
    lines = printed(capsys)
    assert [line.pop("frame") for line in lines] == [str(path) for path in frames]
    assert lines == [lines[0]] * 5
    assert (lines[0]["status"], lines[0]["height_cm"]) == ("measured", pytest.approx(10, abs=0.1))
    assert len(list((tmp_path / "maps").iterdir())) == 5


def test_a_refusal_is_a_result_but_an_unreadable_file_is_an_error_after_the_rest(
    tmp_path, depth, calibrated, capsys
):
    np.save(tmp_path / "dark.npy", depth * 0)
    np.save(tmp_path / "good.npy", depth)
    commands.measure([tmp_path / "dark.npy"], calibrated, True)
    assert "too few valid pixels" in printed(capsys)[0]["reason"]
    with pytest.raises(BadInput, match=r"gone\.png: there is no such file"):
        commands.measure([tmp_path / "gone.png", tmp_path / "good.npy"], calibrated, True)
    assert [line["status"] for line in printed(capsys)] == ["refused", "measured"]


def test_a_picture_never_overwrites_its_frame(tmp_path, depth, calibrated):
    (path := tmp_path / "frame.png").write_bytes(encode_png(depth))
    with pytest.raises(BadInput, match="overwrite"):
        commands.measure([path], calibrated, picture=path)
    assert path.read_bytes() == encode_png(depth)


@pytest.mark.parametrize(
    "metadata",
    [METADATA.replace(",", ";").replace(".", ",").encode(), METADATA.replace("\n", "\r\n").encode("utf-16")],
    ids=["semicolons", "UTF-16"],
)
def test_the_viewers_metadata_is_read_after_a_spreadsheet_has_saved_it(tmp_path, depth, metadata):
    depth.tofile(tmp_path / "a.raw")
    (tmp_path / "a_metadata.csv").write_bytes(metadata)
    assert np.array_equal(open_frame(tmp_path / "a.raw", camera()), depth)
    with pytest.raises(Refusal, match="taken with fx 212"):
        open_frame(tmp_path / "a.raw", camera().model_copy(update={"fx": 300}))


@pytest.mark.parametrize("array", [np.zeros((240, 424), np.uint8), np.zeros((240, 424, 3)), np.array([{}])])
def test_an_array_that_is_no_depth_image_is_rejected(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(BadInput, match="save the"):
        open_frame(tmp_path / "a.npy", camera())


@pytest.mark.parametrize(("text", "cause"), [("{", "nor JSON"), ('{"width": 848}', "height: Field required")])
def test_a_broken_camera_file_names_its_fault(tmp_path, text, cause):
    (tmp_path / "camera.json").write_text(text)
    with pytest.raises(BadInput, match=cause):
        commands.calibrate(tmp_path / "empty.png", tmp_path / "camera.json", tmp_path / "out.json")


@needs_real_data
def test_real_lettuce_needs_a_region_and_then_rises_by_a_few_cm(tmp_path, capsys):
    frames = sorted(REAL.glob("lettuce-*.png"))
    with pytest.raises(BadInput, match="--region"):
        calibrate(tmp_path, frames[0], vga())
    commands.measure(frames, calibrate(tmp_path, frames[0], vga(), "60,110,580,410"), True)
    first, second, third = (line["height_cm"] for line in printed(capsys))
    assert first < second < third
    assert 2 < third - first < 8


@needs_real_data
def test_the_viewers_picture_points_to_its_raw_file():
    with pytest.raises(BadInput, match=r"viewer_10_Depth\.raw"):
        open_frame(REAL / "viewer_10_Depth.png", vga())


@needs_real_data
@pytest.mark.parametrize(
    ("name", "fx"), [("viewer_10_Depth.raw", 600.9), ("single_depth_color_640x480.bag", 390.4)]
)
def test_real_frames_of_rooms_are_read_but_are_no_tray(tmp_path, name, fx):
    assert np.mean(open_frame(REAL / name, vga(fx)) > 0) > 0.5
    with pytest.raises(BadInput, match="tray"):
        calibrate(tmp_path, REAL / name, vga(fx))
