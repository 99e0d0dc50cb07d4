from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class Site:
    timezone: ZoneInfo
    latitude: float
    longitude: float

    def date_of(self, moment: datetime) -> date:
        return moment.astimezone(self.timezone).date()

    def today(self) -> date:
        return datetime.now(self.timezone).date()

    def start_of(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.timezone).astimezone(UTC)

    def end_of(self, day: date) -> datetime:
        """The next day's start: 23, 24 or 25 hours after this one's."""
        return self.start_of(day + timedelta(days=1))
