"""One thing that a ticket or comment says, with where it came from."""

from ticketbot.domain.data import Data


class Statement(Data):
    text: str
    sources: list[int] = []  # message numbers; 0 is the request
    image: str = ""  # the name of the picture that it was read from, if it was
