"""Reads threads back, with no model and without creating a project."""

from typing import Any

from deepagents.graph import DeepAgentState
from langgraph.graph import START, StateGraph

from atomatic_wf.agent.chat.conversation import describe_step
from atomatic_wf.agent.chat.threads import FILE_NAME, Checkpoints, open_checkpoints
from atomatic_wf.agent.history import Turn, split_turns
from atomatic_wf.api.project import Project
from atomatic_wf.errors import InputError


def list_threads(project: Project) -> list[dict[str, Any]]:
    """Return a row for each thread with its first request, the most recently used first."""
    if not (project.path / FILE_NAME).exists():
        return []
    checkpoints = open_checkpoints(project.path)
    rows = []
    for thread_id in checkpoints.thread_ids():
        thread = _read(checkpoints, thread_id)
        turns = thread["turns"]
        if turns:
            row = {"thread_id": thread_id, "updated": thread["updated"]}
            rows.append(row | {"n_turns": len(turns), "request": turns[0]["request"]})
    return rows


def read_thread(project: Project, prefix: str) -> dict[str, Any]:
    """Return each turn of a thread, with its request, steps, answer, flows, files and usage."""
    if not (project.path / FILE_NAME).exists():
        raise InputError(f"There is no thread '{prefix}': the project {project.path} has none.")
    checkpoints = open_checkpoints(project.path)
    return _read(checkpoints, checkpoints.find(prefix))


def _read(checkpoints: Checkpoints, thread_id: str) -> dict[str, Any]:
    # Messages are stored as changes, which only a graph with the agent's state can add up.
    nodes = [(name, lambda state: None) for name in ("model", "tools")]
    reader = StateGraph(DeepAgentState).add_sequence(nodes).add_edge(START, "model")
    state = reader.compile(checkpoints).get_state({"configurable": {"thread_id": thread_id}})
    messages = state.values.get("messages")
    turns = [_as_dict(turn) for turn in split_turns(messages)] if messages else []
    return {"thread_id": thread_id, "updated": state.created_at, "turns": turns}


def _as_dict(turn: Turn) -> dict[str, Any]:
    answers = [reply.text for reply in turn.replies if not reply.tool_calls]
    return {
        "request": turn.question.text,
        "steps": [line for message in turn.messages for line in describe_step(message)],
        "answer": answers[-1] if answers else None,
        "flow_ids": turn.flow_ids,
        "files": turn.files,
        "usage": turn.usage,
    }
