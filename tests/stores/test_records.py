from types import NoneType
from typing import get_args

from stores.events import Payload
from stores.record import Record
from tests.support.catalogue import defined_in


def test_a_field_that_is_left_out_when_none_can_be_read_back_without_it():
    kinds = [*defined_in("stores", Record), *defined_in("engine", Payload)]
    unreadable = []
    for kind in kinds:
        kind.model_rebuild()
        unreadable += [
            f"{kind.__name__}.{name}"
            for name, field in kind.model_fields.items()
            if field.is_required() and NoneType in get_args(field.annotation)
        ]
    assert (len(kinds) > 100, unreadable) == (True, [])
