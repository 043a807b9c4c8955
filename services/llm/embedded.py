"""The back end that needs no key: each task says how it is done without a language model."""

from ticketbot.domain.errors import Problem
from ticketbot.services.llm.model import Answer, T, Task


class EmbeddedModel:
    name = "embedded (all-MiniLM-L6-v2)"
    capacity = 100_000
    sees_images = False

    def answer(self, task: Task[T]) -> Answer[T]:
        if task.without_llm is None:
            raise Problem("That takes a language model. Set ANTHROPIC_API_KEY or OPENAI_BASE_URL.")
        return Answer(task.without_llm(), "embedded")

    def check(self) -> None:
        from ticketbot.services.llm.encoder import embed

        embed([""])
