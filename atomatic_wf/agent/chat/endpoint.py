"""The connection to an OpenAI-compatible endpoint, and its failures in plain words."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.language_models import BaseChatModel

from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.agent.toolbox.reports import clip
from atomatic_wf.errors import AtomaticError, InputError

_ADVICE = {
    400: "If this model cannot call tools, try --mode plan.",
    401: "Check OPENAI_API_KEY.",
    403: "Check OPENAI_API_KEY, and that it may use this model.",
    404: "Check the model's name, and OPENAI_BASE_URL, which usually ends in /v1.",
    429: "The rate limit or the quota is used up: try again later.",
}


def connect(settings: AgentSettings) -> BaseChatModel:
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    base_url, key = os.environ.get("OPENAI_BASE_URL") or None, os.environ.get("OPENAI_API_KEY", "").strip()
    if not base_url and not key:
        raise InputError(
            f"The model '{settings.model}' needs OPENAI_API_KEY, or OPENAI_BASE_URL for a local server. "
            "With no model set, the built-in parser answers."
        )
    return ChatOpenAI(
        model=str(settings.model),
        base_url=base_url,
        api_key=SecretStr(key or "not-needed"),
        timeout=settings.timeout_s,
        max_retries=settings.retries,
        use_responses_api=False if base_url else None,
        # A reply must pass the guards before anyone sees it, so its tokens are not streamed.
        disable_streaming=True,
        tags=["nostream"],
    )


@contextmanager
def explained_failures(settings: AgentSettings, flow_ids: list[str]) -> Iterator[None]:
    """LangGraph checkpoints an exception, and a server may echo the key in it, so the original is dropped."""
    try:
        yield
    except AtomaticError:
        raise
    except Exception as error:
        if not settings.model:
            raise
        kind, message = _explain(error, settings)
        if flow_ids:
            kind = AtomaticError
            message += f" The work is not lost: see `atomatic show {' '.join(flow_ids)}`."
        raise kind(message) from None


def _explain(error: Exception, settings: AgentSettings) -> tuple[type[AtomaticError], str]:
    openai = sys.modules.get("openai")
    model = f"The endpoint of model '{settings.model}'"
    if openai and isinstance(error, openai.APITimeoutError):
        return (
            AtomaticError,
            f"{model} timed out after {settings.timeout_s:g} s. Raise timeout_s under [agent].",
        )
    if openai and isinstance(error, openai.APIConnectionError):
        return AtomaticError, f"{model} cannot be reached. Check OPENAI_BASE_URL, and that the server runs."
    if openai and isinstance(error, openai.APIStatusError):
        status = error.status_code
        detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        kind = InputError if status in (400, 401, 403, 404) else AtomaticError
        return (
            kind,
            f"{model} answered {status}: {_without_keys(str(detail))} {_ADVICE.get(status, '')}".strip(),
        )
    return AtomaticError, f"{model} gave a reply that cannot be used: {_without_keys(repr(error))}"


def _without_keys(text: str) -> str:
    if key := os.environ.get("OPENAI_API_KEY", "").strip():
        text = text.replace(key, "***")
    return clip(re.sub(r"\bsk-[\w*.-]+|(?<=://)[^/@\s]+(?=@)", "***", text), 300)
