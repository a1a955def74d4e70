"""What a harness runs: `python -I -S hook.py CONNECTION.json`. Short, since a script is compiled at each start."""

import os
import sys

if __name__ == "__main__":
    # -S leaves out the folder that we are installed in.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from stallwatch.client.forwarder import main

    main()
