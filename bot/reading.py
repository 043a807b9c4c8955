"""What of a thread a model gets to see."""

from ticketbot.bot.app import Visit
from ticketbot.domain.credentials import mask_thread
from ticketbot.domain.draft import Draft
from ticketbot.domain.errors import Problem
from ticketbot.domain.shorten import shorten
from ticketbot.domain.thread import Thread
from ticketbot.services import overlap
from ticketbot.services.llm.model import MAX_IMAGES, Image, can_be_seen


def thread_for_model(visit: Visit, earlier: Draft | None, capacity: int) -> Thread:
    if earlier is None:
        return shorten(mask_thread(visit.thread()), capacity)
    if earlier.origin.source != visit.origin.source:
        return earlier.thread
    # The draft cites messages by number, so those that it has keep theirs, and newer ones follow.
    known = earlier.thread.messages
    seen = max([earlier.request.message.ts, *(message.ts for message in known)])
    newer = [message for message in visit.thread().messages if message.ts > seen]
    numbered = [message.but(number=n) for n, message in enumerate(newer, known[-1].number + 1 if known else 1)]
    return shorten(mask_thread(earlier.thread.but(messages=known + numbered)), capacity)


def images_of(visit: Visit, thread: Thread) -> list[Image]:
    """The first few pictures. One that can't be fetched is named later, when it can't be attached either."""
    if not (download := visit.download):
        return []
    files = [
        file
        for file in [*visit.request.message.files, *thread.files]
        if can_be_seen(file.media_type, file.size) and not file.problem
    ][:MAX_IMAGES]
    images = []
    for file, content in zip(files, overlap.each(download, files), strict=True):
        if not isinstance(content.exception(), Problem):
            images.append(Image(file.name, file.media_type, content.result()))
    return images
