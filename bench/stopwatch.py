"""Run a command, then print its wall time, peak memory and output as JSON.

This is a process of its own because a child's peak memory starts at its parent's size, and the
driver is large.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - start
    maxrss = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(json.dumps({"seconds": seconds, "maxrss": maxrss, "output": done.stdout}))
    sys.exit(done.returncode)
