"""The agent that langgraph.json selects."""

import os
from contextlib import chdir

from atomatic_wf.agent import create_atomatic_agent_nockpt

# The server runs in its state folder. Structure files are relative to where it was started.
with chdir(os.environ.get("ATOMATIC_SERVER_FOLDER", ".")):
    graph = create_atomatic_agent_nockpt()
