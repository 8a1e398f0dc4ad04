"""Records name our functions by the module that they were in when the format was fixed."""

_MOVED = {"atomatic_wf.tasks.jobs": "atomatic_wf.workflow.jobs"}  # as stored → as it is now
_STORED_AS = {present: stored for stored, present in _MOVED.items()}


def present_module(name: str) -> str:
    """Return the module that now holds what a record says is in this one."""
    return _MOVED.get(name, name)


def stored_module(name: str) -> str:
    """Return the name that records and reuse keys give this module."""
    return _STORED_AS.get(name, name)
