import sys

from structrl.cli import main

sys.exit(main())
