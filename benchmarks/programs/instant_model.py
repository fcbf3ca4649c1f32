"""A chat completions server on loopback that answers at once. It prints its address."""

import asyncio
import json

from workload import answer

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"


async def serve(reader, writer):
    while await reader.readline():
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(headers.partition(b"content-length:")[2].split()[0])
        request = json.loads(await reader.readexactly(length))
        message = {"role": "assistant", "content": answer(request["messages"][0]["content"])}
        reply = {
            "id": f"chatcmpl-{message['content'][:10]}",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 30, "completion_tokens": 20, "total_tokens": 50},
        }
        body = json.dumps(reply).encode()
        writer.write(HEAD % len(body) + body)


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


asyncio.run(main())
