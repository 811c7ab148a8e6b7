"""Shows the API reference the keywords that each ready model gets when its class is made."""

import inspect
from typing import Any

import griffe

import tfctr


class Keywords(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **kwargs: Any) -> None:
        if not cls.path.startswith("tfctr.models.") or cls.name not in tfctr.models.__all__:
            return
        model = getattr(tfctr.models, cls.name)
        parameters = [
            griffe.Parameter(
                p.name,
                kind=griffe.ParameterKind(p.kind.description),
                default=None if p.default is p.empty else repr(p.default),
            )
            for p in inspect.signature(model.__init__).parameters.values()
        ]
        cls.docstring.value = model.__doc__
        cls.set_member(
            "__init__", griffe.Function("__init__", parameters=griffe.Parameters(*parameters))
        )
        for name in "Options", "terms":
            cls.del_member(name)
