import click
import requests
import yaml  #! undeclared
