"""Real RealSense recordings, made without a camera."""

import pyrealsense2 as rs

LENS = {"fx": 425.6, "fy": 425.1, "ppx": 31.5, "ppy": 23.25}


def software_camera(width, height, *, depth_scale_m=0.001, lens=LENS):
    """A device, its depth sensor and that sensor's one profile."""
    intrinsics = rs.intrinsics()
    intrinsics.width, intrinsics.height = width, height
    for name, value in lens.items():
        setattr(intrinsics, name, value)
    stream = rs.video_stream()
    stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
    stream.width, stream.height, stream.intrinsics = width, height, intrinsics
    stream.index, stream.uid = 0, 0
    device = rs.software_device()
    sensor = device.add_sensor("Stereo Module")
    profile = sensor.add_video_stream(stream)
    sensor.add_read_only_option(rs.option.depth_units, depth_scale_m)
    return device, sensor, profile


def show(sensor, profile, depth, number):
    frame = rs.software_video_frame()
    frame.pixels, frame.bpp, frame.stride = depth, 2, 2 * depth.shape[1]
    frame.timestamp, frame.domain = number * 1000 / 30, rs.timestamp_domain.hardware_clock
    frame.frame_number, frame.profile = number, profile.as_video_stream_profile()
    sensor.on_video_frame(frame)


def record(path, frames, *, depth_scale_m=0.001, lens=LENS, compressed=False):
    height, width = frames[0].shape
    device, sensor, profile = software_camera(width, height, depth_scale_m=depth_scale_m, lens=lens)
    recorder = rs.recorder(str(path), device, compressed)
    sensor.open(profile)
    sensor.start(lambda frame: None)
    for number, depth in enumerate(frames):
        show(sensor, profile, depth, number)
    sensor.stop()
    sensor.close()
    del recorder  # the file is finished when the recorder goes
    return path
