"""`python -m netmend` is the `netmend` command."""

from netmend.cli.main import main

raise SystemExit(main())
