"""LangChain's OpenAI client, made to leave nothing on a server, and to return the reasoning that it gave."""

from typing import Any

from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI

# DeepSeek and llama.cpp; vLLM and Ollama; OpenRouter; Gemini's thought signatures.
_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
_KEPT = "returned_fields"


class CompatibleClient(ChatOpenAI):
    """A client that sends back the reasoning fields which ChatOpenAI drops, and which some servers need."""

    carries_reasoning: bool = True  # from one call of the Responses API to the next

    def _create_chat_result(self, response: Any, generation_info: dict | None = None) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        body = response if isinstance(response, dict) else response.model_dump(warnings=False)
        for generation, choice in zip(result.generations, body["choices"], strict=True):
            message, calls = choice["message"], choice["message"].get("tool_calls") or []
            generation.message.response_metadata["call_order"] = [call.get("id") for call in calls]
            kept = [_own_fields(part) for part in (message, *calls)]
            if any(kept):
                generation.message.additional_kwargs[_KEPT] = kept
        return result

    def _get_request_payload(self, input_: Any, *, stop: list[str] | None = None, **options: Any) -> dict:
        if self.use_responses_api:
            return self._stateless_payload(input_, stop, options)
        payload = super()._get_request_payload(input_, stop=stop, **options)
        messages = self._convert_input(input_).to_messages()
        for message, sent in zip(messages, payload.get("messages", []), strict=False):
            kept = message.additional_kwargs.get(_KEPT, [])
            for part, fields in zip([sent, *sent.get("tool_calls", [])], kept, strict=False):
                part.update(fields)
        return payload

    def _stateless_payload(self, input_: Any, stop: list[str] | None, options: dict[str, Any]) -> dict:
        """Tell the Responses API not to keep the conversation, and to hand its reasoning over, encrypted."""
        payload = super()._get_request_payload(input_, stop=stop, **options | {"store": False})
        if self.carries_reasoning and payload.get("tools"):  # a call without tools has no sequel
            payload["include"] = ["reasoning.encrypted_content"]
        items, follows_reasoning = [], False
        for item in payload["input"]:
            if item.get("type") == "reasoning":
                # In a thread that the server kept, reasoning is only an ID, which now leads nowhere.
                follows_reasoning = self.carries_reasoning and bool(item.get("encrypted_content"))
                if not follows_reasoning:
                    continue
            elif item.get("type") == "function_call":
                if not follows_reasoning:
                    item.pop("id", None)  # with it, the server would ask for that reasoning
            elif item.get("role") != "assistant":
                follows_reasoning = False
            items.append(item)
        return payload | {"input": items}


def _own_fields(part: dict[str, Any]) -> dict[str, Any]:
    return {key: part[key] for key in _FIELDS if part.get(key) is not None}
