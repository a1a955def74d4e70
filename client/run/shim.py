"""What a shim runs in a harness's place: `python -I -S shim.py FOLDER HARNESS PROGRAM ARGUMENT…`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3]))  # -S leaves out the folder that we are installed in
    from stallwatch.client.run.launching import be_shim

    folder, harness, program, *arguments = sys.argv[1:]
    be_shim(Path(folder), harness, program, arguments)
