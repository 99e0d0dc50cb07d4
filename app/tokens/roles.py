from enum import StrEnum


class Role(StrEnum):
    ROBOT = "robot"
    PLANNER = "planner"
    ADMIN = "admin"
