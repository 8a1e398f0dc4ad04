from atomatic_wf.cli.main import main

raise SystemExit(main())
