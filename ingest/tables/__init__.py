"""Tables as growers, loggers and spreadsheets write them."""
