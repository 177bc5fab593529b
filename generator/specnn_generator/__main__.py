import sys

from specnn_generator.cli import main

sys.exit(main())
