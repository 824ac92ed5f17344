"""The official Python client calls plugins, for plugins.sh.

plugins_client.py CONFIGURATION words KEY        the template, whose result has the count of words under KEY
plugins_client.py CONFIGURATION csv WORKSPACE
plugins_client.py CONFIGURATION github
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters


async def result(client: Client, tool: str, **arguments: object) -> dict:
    reply = await client.call_tool(tool, arguments)
    assert not reply.is_error, reply
    return json.loads(reply.content[0].text)


async def fails(client: Client, why: str, tool: str, **arguments: object) -> None:
    reply = await client.call_tool(tool, arguments)
    assert reply.is_error, reply
    assert why in reply.content[0].text, reply


async def words(client: Client, key: str) -> None:
    [tool] = (await client.list_tools()).tools
    assert (tool.name, tool.input_schema["required"]) == ("words", ["text"]), tool
    assert "Counts the lines and words" in tool.description, tool
    counts = await result(client, "words", text='The "tide"\nis low, é')
    assert counts == {"lines": 2, key: 5}, counts
    await fails(client, "Not sent", "words", text=5)


async def csv(client: Client, folder: str) -> None:
    names = {tool.name for tool in (await client.list_tools()).tools}
    assert names == {"csv_describe", "csv_total", "github_pull_status", "github_unreleased"}, names
    workspace = Path(folder)
    files = {
        "data/shop.csv": '\ufeffitem; price;note\n"tea; green";0.10;\nrope, 5 m;-2;1\n"tea; green";0.20;old\nnet;;\n',
        "data/ragged.csv": "a,b\n1,2\n3\n",
        "data/empty.csv": "",
        "data/huge.csv": "n\n" + f"{7 * 10**28}\n" * 2,
        "data/.env": "a,b\n1,2\n",
        "private.csv": "a,b\n1,2\n",
        "data/large.csv": "id,region,price\n" + "".join(f"{n:024},r{n % 200:03},19.99\n" for n in range(233_000)),
    }
    for name, content in files.items():
        (workspace / name).write_text(content)

    description = await result(client, "csv_describe", path="data/shop.csv")
    assert description == {
        "rows": 4,
        "columns": [
            {"name": "item", "empty": 0, "values": ["net", "rope, 5 m", "tea; green"]},
            {"name": "price", "empty": 1, "min": "-2", "max": "0.20", "mean": "-0.566667", "sum": "-1.70"},
            {"name": "note", "empty": 2, "values": ["1", "old"]},
        ],
    }, description
    await result(client, "csv_total", path="data/shop.csv", by=["item"], sum=["price"], report="reports/items.csv")
    report = (workspace / "reports/items.csv").read_text()
    assert report == 'item,rows,price\ntea; green,2,0.30\nnet,1,0\n"rope, 5 m",1,-2\n', report

    # Nearly 8 MiB, within the fuel that the README gives.
    description = await result(client, "csv_describe", path="data/large.csv")
    assert description["columns"][1] == {"name": "region", "empty": 0}, description
    assert description["columns"][2]["sum"] == "4657670.00", description
    totals = await result(client, "csv_total", path="data/large.csv", by=["region"], report="reports/large.csv")
    assert (totals["groups"], len(totals["largest"]), totals["largest"][0]) == (200, 100, ["r000", "1165"]), totals
    assert len((workspace / "reports/large.csv").read_text().splitlines()) == 201

    await fails(client, "line: 3", "csv_describe", path="data/ragged.csv")
    await fails(client, "the file is empty", "csv_describe", path="data/empty.csv")
    await fails(client, "too large", "csv_total", path="data/huge.csv", by=[], sum=["n"])
    await fails(client, "there are item, price, note", "csv_total", path="data/shop.csv", by=["cost"])
    await fails(client, "line 4, column note", "csv_total", path="data/shop.csv", by=[], sum=["note"])
    for path in ("private.csv", "data/../private.csv", "data/.env", "reports/items.csv"):
        await fails(client, "not available", "csv_describe", path=path)
    await fails(client, "not available", "csv_total", path="data/shop.csv", by=[], report="data/shop.csv")
    assert (workspace / "data/shop.csv").read_text() == files["data/shop.csv"]


async def github(client: Client) -> None:
    status = await result(client, "github_pull_status", repository="acme/shop", number=7)
    assert status == {
        "title": "Remove [secret]",
        "state": "open",
        "draft": False,
        "mergeable": True,
        "approved_by": ["convinced"],
        "changes_requested_by": ["objecting"],
        "awaiting": ["awaited", "security"],
        "checks_passed": 2,
        "checks_failed": ["test"],
        "checks_running": ["bench"],
    }, status
    news = await result(client, "github_unreleased", repository="acme/shop")
    commits = [{"sha": f"{number:012}", "subject": f"Change {number}"} for number in (1, 2)]
    assert news == {"release": "v1.0", "branch": "main", "commits": commits}, news
    news = await result(client, "github_unreleased", repository="acme/shop", branch="next/long")
    assert len(news["commits"]) == 450, news

    await fails(client, "more than 500", "github_unreleased", repository="acme/shop", branch="endless")
    await fails(client, "GitHub answered 404", "github_pull_status", repository="acme/shop", number=8)
    await fails(client, "OWNER/NAME", "github_unreleased", repository="acme/..")
    # The law's `paths` leave it out.
    await fails(client, "not available", "github_unreleased", repository="other/shop")


async def main(configuration: str, check: str, *arguments: str) -> None:
    server = json.loads(Path(configuration).read_text())["mcpServers"]["pawl"]
    async with Client(StdioServerParameters(**server, env=dict(os.environ))) as client:
        await {"words": words, "csv": csv, "github": github}[check](client, *arguments)


asyncio.run(main(*sys.argv[1:]))
