"""Run the command line, as `python -m atomatic_wf`."""

from atomatic_wf.cli.main import main

raise SystemExit(main())
