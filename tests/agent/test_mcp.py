import asyncio
import json
import os
import sys

from ase.build import bulk
from mcp import Client, StdioServerParameters

from atomatic_wf.agent.toolbox.catalogue import TOOL_NAMES
from tests.agent.scripted import document


def test_a_real_client_submits_a_flow_and_meets_the_guards(project, isolated_settings, tmp_path):
    isolated_settings.write_text("[agent]\napproval_core_hours = 0.01")
    bulk("Au").write(tmp_path / "outside.cif")
    program = "import sys; from atomatic_wf.cli.main import main; sys.exit(main(['mcp']))"
    server = StdioServerParameters(command=sys.executable, args=["-c", program], env=dict(os.environ))
    gold = document("eos", formula="Au")
    documents = [gold, gold, document("elastic", formula="GaAs"), document(file="../outside.cif")]

    async def session():
        async with Client(server) as client:
            tools = await client.list_tools()
            skill = await client.call_tool("read_skill", {"name": "studies"})
            assert (await client.read_resource("skill://studies")).contents[0].text == skill.content[0].text
            assert "One study" in skill.content[0].text
            converted = await client.call_tool("calculate", {"expression": "1 GPa", "unit": "kbar"})
            assert json.loads(converted.content[0].text)["value"] == 10
            return tools.tools, [await client.call_tool("submit", {"document": entry}) for entry in documents]

    tools, (first, replayed, costly, outside) = asyncio.run(session())
    assert [tool.name for tool in tools] == [*TOOL_NAMES, "read_skill"]
    [flow] = project.flows()
    assert [json.loads(reply.content[0].text)["flow_id"] for reply in (first, replayed)] == [flow.id] * 2
    assert round(flow.wait()["eos"].output["bulk_modulus_GPa"]) == 174
    assert costly.is_error and "needs approval" in costly.content[0].text
    assert outside.is_error and "outside.cif" in outside.content[0].text
