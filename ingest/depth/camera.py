"""What is stored about a camera: its description, and its view of an empty tray."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ingest.depth.refusal import Refusal
from ingest.errors import BadInput

MAX_SIDE_PX = 2048  # a D455's largest frame is 1280×720

Side = Annotated[int, Field(ge=32, le=MAX_SIDE_PX)]
Pixel = Annotated[int, Field(ge=0, le=MAX_SIDE_PX)]
FocalLength = Annotated[float, Field(ge=20, le=10_000)]
TraySide = Annotated[float, Field(ge=10, le=1000)]
Metres = Annotated[float, Field(ge=-20, le=20)]
Extent = Annotated[float, Field(ge=0.02, le=20)]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Camera(_Frozen):
    """camera.json: the depth stream's intrinsics, and the trays that the camera looks at."""

    width: Side
    height: Side
    fx: FocalLength
    fy: FocalLength
    ppx: float
    ppy: float
    depth_scale_m: float = Field(gt=0, le=1, description="Metres in one unit of depth, usually 0.001")
    tray_width_cm: TraySide
    tray_length_cm: TraySide
    max_height_cm: float = Field(default=45, ge=5, le=300, description="Anything taller is in the way")

    @model_validator(mode="after")
    def _axis_is_in_the_frame(self) -> Self:
        if not (0 < self.ppx < self.width and 0 < self.ppy < self.height):
            raise ValueError("ppx and ppy must lie inside the frame; take them from the same depth stream")
        return self

    def check_size(self, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            raise Refusal(
                f"the frame's size is {width}×{height} but the camera is registered as "
                f"{self.width}×{self.height}; capture at that size, or update the camera and calibrate again"
            )


class Region(_Frozen):
    """A box of pixels, from (x0, y0) up to but not including (x1, y1)."""

    x0: Pixel
    y0: Pixel
    x1: Pixel
    y1: Pixel

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if min(self.x1 - self.x0, self.y1 - self.y0) < 16:
            raise ValueError("a region must be at least 16 pixels each way")
        return self

    def __str__(self) -> str:
        return f"{self.x0},{self.y0},{self.x1},{self.y1}"


def parse_region(text: str) -> Region:
    try:
        x0, y0, x1, y1 = (int(part) for part in text.split(","))
        return Region(x0=x0, y0=y0, x1=x1, y1=y1)
    except ValueError:
        raise BadInput(
            f"region {text[:40]!r} is not a box of pixels; give its top left and bottom right corners as "
            "X0,Y0,X1,Y1, at least 16 pixels apart, such as 60,110,580,410"
        ) from None


class Plane(_Frozen):
    """The tray's surface: the points p, in the camera's axes, with down · p = distance_m."""

    down: tuple[float, float, float]
    distance_m: float = Field(ge=0.1, le=20)

    @model_validator(mode="after")
    def _faces_the_camera(self) -> Self:
        if abs(math.hypot(*self.down) - 1) > 1e-4 or self.down[2] < 0.5:
            raise ValueError("down must be a unit vector within 60° of the optical axis")
        return self


class Outline(_Frozen):
    """The tray in the plane, measured from the point under the camera along the tray's own axes."""

    turn_deg: float = Field(ge=-90, le=90, description="From the frame's rows to the tray's first axis")
    centre_m: tuple[Metres, Metres]
    size_m: tuple[Extent, Extent] = Field(description="Over the rim")
    rim_m: float = Field(ge=0, le=0.2)
    edges_seen: bool


class Calibration(_Frozen):
    format: Literal[1] = 1
    camera: Camera
    plane: Plane
    crop: Outline | Region
    pixel_noise_m: float = Field(ge=0, le=1, description="Deviation of one pixel from the plane")
    sample_noise_m: float = Field(ge=0, le=1, description="The same after neighbouring pixels are averaged")
    sunken_share: float = Field(default=0, ge=0, le=1, description="Of the empty tray: its planting holes")
