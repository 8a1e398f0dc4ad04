"""The connection to a model, and its failures in plain words."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlparse

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel

from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.agent.toolbox.reports import clip
from atomatic_wf.errors import PROXY_ADVICE, AtomaticError, InputError


class _Provider(NamedTuple):
    """The environment variables that hold a provider's key and its address."""

    keys: tuple[str, ...]
    address: str


_OPENAI = _Provider(("OPENAI_API_KEY",), "OPENAI_BASE_URL")
_PROVIDERS = {
    "openai": _OPENAI,
    "anthropic": _Provider(("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "google_genai": _Provider(("GOOGLE_API_KEY", "GEMINI_API_KEY"), "GOOGLE_GEMINI_BASE_URL"),
}
# As vLLM, llama.cpp and others word it; LangChain knows the large providers' own.
_OVERFLOW = re.compile(r"context[ _](length|size|window)|too many tokens|request too large", re.IGNORECASE)
_WANTS_RESPONSES = re.compile(r"/responses|responses api", re.IGNORECASE)
_ABOUT_ENCRYPTION = re.compile(r"encrypted[ _]content", re.IGNORECASE)
_FAILURES: list[tuple[type[Exception], type[AtomaticError], str]] = [
    (exceptions.ModelAuthenticationError, InputError, "Check {key}."),
    (exceptions.ModelPermissionDeniedError, InputError, "Check {key}, and that it may use this model."),
    (exceptions.ModelNotFoundError, InputError, "Check the model's name, and {address}."),
    (
        exceptions.ModelRateLimitError,
        AtomaticError,
        "The rate limit or the quota is used up: try again later.",
    ),
    (exceptions.ModelInvalidRequestError, InputError, "If this model cannot call tools, try --mode plan."),
    (exceptions.ModelAPIError, AtomaticError, "Try again later."),
]


def connect(settings: AgentSettings) -> BaseChatModel:
    """Return a client for the model that the settings name. Nothing is sent yet."""
    try:
        return _client(settings)
    except ValueError as error:
        if "proxy" not in str(error).lower() or isinstance(error, InputError):
            raise
        raise InputError(PROXY_ADVICE) from None


def _client(settings: AgentSettings) -> BaseChatModel:
    prefix, name = _split(settings)
    provider = _PROVIDERS[prefix]
    address = os.environ.get(provider.address) or None
    key = next(iter(_keys_of(provider)), None)
    if not address and not key:
        raise InputError(
            f"The model '{settings.model}' needs {provider.keys[0]}, or {provider.address} for a local "
            "server. With no model set, the built-in parser answers."
        )
    options: dict[str, Any] = {
        "api_key": key or "not-needed",
        "base_url": address,
        "timeout": settings.timeout_s,
    }
    # Code fills a reply in before anyone sees it, so its tokens are not streamed.
    options |= {"max_retries": settings.retries, "disable_streaming": True, "tags": ["nostream"]}
    if provider is _OPENAI:
        from atomatic_wf.agent.chat.openai_client import CompatibleClient

        is_openai = address is None or urlparse(address).hostname == "api.openai.com"
        responses = is_openai if settings.api == "auto" else settings.api == "responses"
        return CompatibleClient(
            model=name, use_responses_api=responses, extra_body=settings.extra_body or None, **options
        )
    from langchain.chat_models import init_chat_model

    if prefix == "google_genai":
        options["max_retries"] += 1  # its client counts the first try among them
    if settings.extra_body and prefix == "anthropic":
        options["model_kwargs"] = {"extra_body": settings.extra_body}
    return init_chat_model(name, model_provider=prefix, **options)


def options_for_each_call(settings: AgentSettings) -> dict[str, Any]:
    """Return `extra_body` for Google's client, which takes such fields only with each call."""
    is_due = settings.extra_body and _split(settings)[0] == "google_genai"
    return {"http_options": {"extra_body": settings.extra_body}} if is_due else {}


def switch_to_responses(model: BaseChatModel, error: Exception, settings: AgentSettings) -> bool:
    """Change to the Responses API if the error asks for it, and tell whether to try again."""
    is_due = settings.api == "auto" and getattr(model, "use_responses_api", None) is False
    if not (is_due and _WANTS_RESPONSES.search(str(error))):
        return False
    model.use_responses_api = True  # type: ignore[attr-defined]
    return True


def give_up_reasoning(model: BaseChatModel, error: Exception) -> bool:
    """Stop asking for encrypted reasoning if the error is about it, and tell whether to try again.

    A model that does not reason refuses to encrypt it, and another account cannot read what was encrypted.
    """
    if not (getattr(model, "carries_reasoning", False) and _ABOUT_ENCRYPTION.search(str(error))):
        return False
    model.carries_reasoning = False  # type: ignore[attr-defined]
    return True


def is_overflow(error: Exception) -> bool:
    """Tell whether the endpoint refused a request as too long for the model's context."""
    status = getattr(error, "status_code", None)
    is_worded_so = status in (400, 422, 500) and _OVERFLOW.search(str(error)) is not None
    return isinstance(error, exceptions.ContextOverflowError) or status == 413 or is_worded_so


@contextmanager
def explained_failures(settings: AgentSettings, flow_ids: list[str]) -> Iterator[None]:
    """Turn a failure of the endpoint into a message with a way out.

    LangGraph checkpoints an exception, and a server may echo the key in it, so the original is dropped.
    """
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


def _split(settings: AgentSettings) -> tuple[str, str]:
    """Return the provider and the model's name. A colon need not mark a provider: Ollama's hold one."""
    prefix, _, name = str(settings.model).partition(":")
    return (prefix, name) if prefix in _PROVIDERS and name else ("openai", str(settings.model))


def _explain(error: Exception, settings: AgentSettings) -> tuple[type[AtomaticError], str]:
    provider, model = _PROVIDERS[_split(settings)[0]], f"The endpoint of model '{settings.model}'"
    if is_overflow(error):
        return AtomaticError, (
            f"The context of model '{settings.model}' is too small, even without the earlier turns. "
            "Give the server a larger one, or try --mode plan."
        )
    if isinstance(error, exceptions.ModelTimeoutError):
        return (
            AtomaticError,
            f"{model} timed out after {settings.timeout_s:g} s. Raise timeout_s under [agent].",
        )
    if isinstance(error, exceptions.ModelConnectionError):
        return (
            AtomaticError,
            f"{model} cannot be reached. Check {provider.address}, and that the server runs.",
        )
    body, status = getattr(error, "body", None), getattr(error, "status_code", "")
    detail = _without_keys(str(body.get("message", body) if isinstance(body, dict) else body or error))
    for cause, kind, advice in _FAILURES:
        if isinstance(error, cause):
            if _WANTS_RESPONSES.search(detail):
                advice = 'Set api = "responses" under [agent].'
            way_out = advice.format(key=provider.keys[0], address=provider.address)
            answered = f"answered {status}" if status else "answered"
            return kind, f"{model} {answered}: {detail} {way_out}"
    return AtomaticError, f"{model} gave a reply that cannot be used: {type(error).__name__}: {detail}"


def _keys_of(provider: _Provider) -> list[str]:
    keys = [os.environ.get(variable, "").strip() for variable in provider.keys]
    return [key for key in keys if key]


def _without_keys(text: str) -> str:
    for provider in _PROVIDERS.values():
        for key in _keys_of(provider):
            text = text.replace(key, "***")
    return clip(re.sub(r"\b(?:sk-|AIza)[\w*.-]+|(?<=://)[^/@\s]+(?=@)", "***", text), 300)
