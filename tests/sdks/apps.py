"""The same refund agent on each SDK, as its own manual would have it. None knows of evaldeco.

Each function takes a server's address, and returns the agent's sync, async and streamed forms.
"""

import json

from tests.model_server import TOOL_RESULT

KEY = "unused"
GPT, CLAUDE, GEMINI = "gpt-4o", "claude-sonnet-4-6", "gemini-2.5-flash"
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
FUNCTION = {"name": "refund", "description": "Refund an order.", "parameters": SCHEMA}


def refund(order: str) -> str:
    """Refund an order."""
    return TOOL_RESULT


def agent(conversation, **ways_to_ask):
    """Drive a conversation, which yields requests and is sent replies, by each way to ask."""

    def sync_agent(ask):
        def run(question):
            steps, reply = conversation(question), None
            try:
                while True:
                    reply = ask(**steps.send(reply))
            except StopIteration as end:
                return end.value

        return run

    def async_agent(ask):
        async def run(question):
            steps, reply = conversation(question), None
            try:
                while True:
                    reply = await ask(**steps.send(reply))
            except StopIteration as end:
                return end.value

        return run

    return {
        form: (async_agent if form.startswith("async") else sync_agent)(ask)
        for form, ask in ways_to_ask.items()
    }


def chat_conversation(question):
    messages = [{"role": "user", "content": question}]
    while True:
        reply = yield {"messages": messages, "tools": [{"type": "function", "function": FUNCTION}]}
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = refund(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_chat(url):
    from openai import AsyncOpenAI, AzureOpenAI, OpenAI
    from openai.lib.streaming.chat import ChatCompletionStreamState

    chat = OpenAI(base_url=f"{url}/v1", api_key=KEY).chat.completions
    achat = AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY).chat.completions
    azure = AzureOpenAI(azure_endpoint=url, api_key=KEY, api_version="2024-10-21").chat.completions
    streaming = {"model": GPT, "stream": True, "stream_options": {"include_usage": True}}

    def streamed(**request):
        state = ChatCompletionStreamState()
        for chunk in chat.create(**streaming, **request):
            state.handle_chunk(chunk)
        return state.get_final_completion()

    async def async_streamed(**request):
        state = ChatCompletionStreamState()
        async for chunk in await achat.create(**streaming, **request):
            state.handle_chunk(chunk)
        return state.get_final_completion()

    return agent(
        chat_conversation,
        sync=lambda **request: chat.create(model=GPT, **request),
        azure=lambda **request: azure.create(model=GPT, **request),
        async_=lambda **request: achat.create(model=GPT, **request),
        streamed=streamed,
        async_streamed=async_streamed,
    )


def openai_responses(url):
    from openai import AsyncOpenAI, OpenAI

    client = OpenAI(base_url=f"{url}/v1", api_key=KEY)
    aclient = AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY)

    def conversation(question):
        client.embeddings.create(model="text-embedding-3-small", input=question)
        items = [{"role": "user", "content": question}]
        while True:
            reply = yield {
                "model": GPT,
                "input": items,
                "tools": [{"type": "function", **FUNCTION}],
            }
            if (call := reply.output[0]).type != "function_call":
                return reply.output_text
            result = {"call_id": call.call_id, "output": refund(**json.loads(call.arguments))}
            items += [call, {"type": "function_call_output", **result}]

    def streamed(**request):
        return list(client.responses.create(stream=True, **request))[-1].response

    async def async_streamed(**request):
        async for event in await aclient.responses.create(stream=True, **request):
            if event.type == "response.completed":
                return event.response
        return None

    return agent(
        conversation,
        sync=client.responses.create,
        async_=aclient.responses.create,
        streamed=streamed,
        async_streamed=async_streamed,
    )


def anthropic(url):
    from anthropic import Anthropic, AsyncAnthropic

    client = Anthropic(base_url=url, api_key=KEY)
    aclient = AsyncAnthropic(base_url=url, api_key=KEY)

    def conversation(question):
        messages = [{"role": "user", "content": question}]
        tools = [{"name": "refund", "input_schema": SCHEMA}]
        while True:
            reply = yield {"model": CLAUDE, "max_tokens": 99, "messages": messages, "tools": tools}
            if (block := reply.content[0]).type == "text":
                return block.text
            result = {"type": "tool_result", "tool_use_id": block.id}
            messages.append({"role": "assistant", "content": reply.content})
            messages.append(
                {"role": "user", "content": [result | {"content": refund(**block.input)}]}
            )

    def streamed(**request):
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()

    async def async_streamed(**request):
        async with aclient.messages.stream(**request) as stream:
            return await stream.get_final_message()

    return agent(
        conversation,
        sync=client.messages.create,
        async_=aclient.messages.create,
        streamed=streamed,
        async_streamed=async_streamed,
    )


def google_genai(url):
    from google import genai

    client = genai.Client(vertexai=False, api_key=KEY, http_options={"base_url": url})
    request = {"model": GEMINI, "config": {"tools": [refund]}}

    def text_of(chunks):
        return "".join(part.text or "" for chunk in chunks for part in chunk.parts)

    async def run_async(question):
        return (await client.aio.models.generate_content(contents=question, **request)).text

    async def async_streamed(question):
        stream = await client.aio.models.generate_content_stream(contents=question, **request)
        return text_of([chunk async for chunk in stream])

    return {
        "sync": lambda question: client.models.generate_content(contents=question, **request).text,
        "async": run_async,
        "streamed": lambda question: text_of(
            client.models.generate_content_stream(contents=question, **request)
        ),
        "async_streamed": async_streamed,
    }


def boto3_converse(url):
    import boto3
    from botocore.config import Config

    client = boto3.client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=url,
        aws_access_key_id=KEY,
        aws_secret_access_key=KEY,
        config=Config(max_pool_connections=16, defaults_mode="standard"),
    )
    tools = {"tools": [{"toolSpec": {"name": "refund", "inputSchema": {"json": SCHEMA}}}]}

    def conversation(question):
        messages = [{"role": "user", "content": [{"text": question}]}]
        while True:
            model = f"us.anthropic.{CLAUDE}"
            block = yield {"modelId": model, "messages": messages, "toolConfig": tools}
            if not (call := block.get("toolUse")):
                return block["text"]
            result = {
                "toolUseId": call["toolUseId"],
                "content": [{"text": refund(**call["input"])}],
            }
            messages.append({"role": "assistant", "content": [block]})
            messages.append({"role": "user", "content": [{"toolResult": result}]})

    def streamed(**request):
        call, text = None, ""
        for event in client.converse_stream(**request)["stream"]:
            if start := event.get("contentBlockStart"):
                call = start["start"]["toolUse"]
            if delta := event.get("contentBlockDelta", {}).get("delta"):
                text += delta["toolUse"]["input"] if call else delta["text"]
        return {"toolUse": call | {"input": json.loads(text)}} if call else {"text": text}

    return agent(
        conversation,
        sync=lambda **request: client.converse(**request)["output"]["message"]["content"][0],
        streamed=streamed,
    )


def _litellm(**settings):
    import litellm

    settings["api_key"] = KEY
    streaming = settings | {"stream": True, "stream_options": {"include_usage": True}}

    async def async_streamed(**request):
        stream = await litellm.acompletion(**streaming, **request)
        return litellm.stream_chunk_builder([chunk async for chunk in stream])

    return agent(
        chat_conversation,
        sync=lambda **request: litellm.completion(**settings, **request),
        async_=lambda **request: litellm.acompletion(**settings, **request),
        streamed=lambda **request: litellm.stream_chunk_builder(
            list(litellm.completion(**streaming, **request))
        ),
        async_streamed=async_streamed,
    )


def litellm_to_openai(url):
    return _litellm(model=f"openai/{GPT}", api_base=f"{url}/v1")


def litellm_to_anthropic(url):
    return _litellm(model=f"anthropic/{CLAUDE}", api_base=url)


def _langgraph(model):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    builder = StateGraph(MessagesState)
    builder.add_node(
        "model", (lambda state: state["messages"]) | model.bind_tools([refund]) | _said
    )
    builder.add_node("tools", ToolNode([refund]))
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", tools_condition)
    builder.add_edge("tools", "model")
    graph = builder.compile()

    def text_of(events):
        return "".join(chunk.text for chunk, about in events if about["langgraph_node"] == "model")

    async def run_async(question):
        return str((await graph.ainvoke({"messages": question}))["messages"][-1].text)

    async def async_streamed(question):
        events = graph.astream({"messages": question}, stream_mode="messages")
        return text_of([event async for event in events])

    return {
        "sync": lambda question: str(graph.invoke({"messages": question})["messages"][-1].text),
        "async": run_async,
        "streamed": lambda q: text_of(graph.stream({"messages": q}, stream_mode="messages")),
        "async_streamed": async_streamed,
    }


def _said(message):
    return {"messages": [message]}


def langgraph_on_openai(url):
    from langchain_openai import ChatOpenAI

    return _langgraph(ChatOpenAI(model=GPT, base_url=f"{url}/v1", api_key=KEY, stream_usage=True))


def langgraph_on_anthropic(url):
    from langchain_anthropic import ChatAnthropic

    return _langgraph(ChatAnthropic(model=CLAUDE, base_url=url, api_key=KEY, max_tokens=99))


def pydantic_ai(url):
    """Its own spans are on, so each call is seen on the wire, in a span and in the agent's sum."""
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()

    def new_agent():
        provider = OpenAIProvider(base_url=f"{url}/v1", api_key=KEY)
        return Agent(OpenAIChatModel(GPT, provider=provider), tools=[refund])

    shared = new_agent()

    async def run_async(question):
        return (await shared.run(question)).output

    async def async_streamed(question):
        async with shared.run_stream(question) as result:
            return await result.get_output()

    return {
        "sync": lambda question: new_agent().run_sync(question).output,
        "async": run_async,
        "async_streamed": async_streamed,
    }


def openai_agents(url):
    from agents import Agent, OpenAIResponsesModel, Runner, function_tool
    from openai import AsyncOpenAI

    def new_agent():
        model = OpenAIResponsesModel(GPT, AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY))
        return Agent(name="clerk", instructions="Help.", model=model, tools=[function_tool(refund)])

    shared = new_agent()

    async def run_async(question):
        return (await Runner.run(shared, question)).final_output

    async def async_streamed(question):
        result = Runner.run_streamed(shared, question)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return {
        "sync": lambda question: Runner.run_sync(new_agent(), question).final_output,
        "async": run_async,
        "async_streamed": async_streamed,
    }


def requests_by_hand(url):
    import requests
    from openai.types.chat import ChatCompletion

    def ask(**request):
        response = requests.post(f"{url}/v1/chat/completions", json={"model": GPT, **request})
        return ChatCompletion(**response.json())

    return agent(chat_conversation, sync=ask)


APPS = [
    openai_chat,
    openai_responses,
    anthropic,
    google_genai,
    boto3_converse,
    litellm_to_openai,
    litellm_to_anthropic,
    langgraph_on_openai,
    langgraph_on_anthropic,
    pydantic_ai,
    openai_agents,
    requests_by_hand,
]
