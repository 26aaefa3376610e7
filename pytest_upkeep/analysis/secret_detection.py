"""The part of the host's secret detection that rules use to classify the entries of `Source.secrets`."""

from ..host.secret_detection import NAMED_KEY, PASSWORD, PRIVATE_KEY, URL_PASSWORD, WEB_TOKEN, Secret, is_sample

__all__ = ["NAMED_KEY", "PASSWORD", "PRIVATE_KEY", "URL_PASSWORD", "WEB_TOKEN", "Secret", "is_sample"]
