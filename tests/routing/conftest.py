import pytest

from ticketbot.actions.registry import ACTIONS, checked
from ticketbot.intents.router import Router


@pytest.fixture(scope="session")
def router():
    return Router(checked(ACTIONS))
