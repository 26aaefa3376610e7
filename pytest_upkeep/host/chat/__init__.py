"""Chat services. They are polled, so none needs an inbound connection."""
