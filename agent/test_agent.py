"""Give the agent one request, with no streaming and no stored thread, and dump every message at the end."""

import argparse
import sys

from atomatic_wf.errors import AtomaticError


def main() -> None:
    """Run the request, and exit with 2 if it stops for an approval."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("request", metavar="REQUEST")
    parser.add_argument("--project", help="default: $ATOMATIC_PROJECT, else ./atomatic-project")
    parser.add_argument("--model", help="default: $ATOMATIC_MODEL, else the built-in parser")
    parser.add_argument("--mode", choices=["tools", "plan"], help="plan suits a model that cannot call tools")
    args = parser.parse_args()

    from atomatic_wf.agent import create_atomatic_agent_nockpt

    agent = create_atomatic_agent_nockpt(args.project, model=args.model, mode=args.mode)
    state = agent.invoke({"messages": [{"role": "user", "content": args.request}]})
    for message in state["messages"]:
        message.pretty_print()
    for pending in state.get("__interrupt__", []):
        print(
            *pending.value.values(), "Use `atomatic ask --yes` for this request.", sep="\n", file=sys.stderr
        )
        sys.exit(2)


if __name__ == "__main__":
    try:
        main()
    except AtomaticError as error:
        sys.exit(str(error))
