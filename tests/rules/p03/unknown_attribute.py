import unittest
from pathlib import Path
from xml.sax.expatreader import ExpatParser

from toolkit import Widget


class Job:
    def __init__(self):
        self.title = ""

    def describe(self):
        return self.label  #! unknown-attribute

    def get_owner(self):
        return self.owner, self.deadline, self.queue

    def get_cached(self):
        try:
            return self.cached
        except AttributeError:
            return self.legacy  # type: ignore[attr-defined]


class UrgentJob(Job):
    deadline = 1


class Printer:
    def __init__(self):
        self.label = ""
        self.pages = 0


class AssertionMixin:
    def assert_empty(self, rows):
        self.assertEqual(rows, [])


class JobTest(AssertionMixin, unittest.TestCase):
    pass


class PublishedMixin:
    def get_address(self):
        return self.request  #! unknown-attribute:hardening


class Record:
    def __init__(self, fields):
        self.__dict__.update(fields)

    def format_name(self):
        return self.given_name + self.family_name


class Button(Widget):
    def get_width(self):
        return self.width


def assign_job(job: Job, queue):
    job.owner = "nobody"
    setattr(job, "queue", queue)


def format_job(job: Job, directory: Path, text: str):
    print(job.titel)  #! unknown-attribute
    print(job.pages)  #! unknown-attribute:hardening
    print(directory.is_directory())  #! unknown-attribute
    print(text.decode())  #! unknown-attribute:hardening


class BaseForm:
    def __init__(self):
        self.errors = []

    def get_limits(self):
        return self.minimum, self.maximum


def create_form(limits, base=BaseForm):
    return type("Form", (base,), limits)


class Parser(ExpatParser):
    def get_parser(self):
        return self._parser
