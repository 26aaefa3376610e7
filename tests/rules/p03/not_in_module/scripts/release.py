from helpers import deploy
