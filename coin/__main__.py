from coin.cli import main

raise SystemExit(main())
