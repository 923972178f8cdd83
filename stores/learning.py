"""What an executor found out, for the campaign's next formation to weigh."""

from stores.settings.document import Document, NonBlank


class Lesson(Document):
    claim: NonBlank
    evidence: NonBlank
    """The file, test or command that shows it."""


class Learning(Document):
    discoveries: tuple[Lesson, ...] = ()
    broken_assumptions: tuple[Lesson, ...] = ()
    remaining_work: tuple[Lesson, ...] = ()
