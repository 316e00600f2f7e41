import sys

from hardpan.cli.main import main

sys.exit(main())
