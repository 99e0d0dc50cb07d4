from ingest.errors import BadInput


class Refusal(BadInput):
    """A frame that would give a wrong height or calibration. The message is the reason."""
