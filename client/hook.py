"""What a harness runs: `python -I -S hook.py CONNECTION.json`. Short, since a script is compiled at each start."""

import gc
import os
import sys

if __name__ == "__main__":
    gc.disable()  # searching for cycles would cost a twentieth of the call, and its memory is soon freed
    # -S leaves out the folder that we are installed in.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from stallwatch.client.forwarder import main

    main()
