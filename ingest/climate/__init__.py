"""Each tray's own light and air for a day, from readings taken elsewhere and at other times."""
