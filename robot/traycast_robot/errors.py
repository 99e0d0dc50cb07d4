class RobotError(Exception):
    """Something that the robot's operator can put right. The message names the cause and the fix."""
