"""The service: the store, the API, the pages, the workers and the night."""
