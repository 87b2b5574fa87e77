"""Times requests. It runs as an op, and as a plain program that is given its input."""

import json
import resource
import sys
import time
import urllib.request


def op(input, ctx):
    times, size = [], 0
    for _ in range(input["count"]):
        start = time.perf_counter()
        with urllib.request.urlopen(urllib.request.Request(input["url"], method=input["method"])) as response:
            while chunk := response.read(65536):
                size += len(chunk)
        times.append((time.perf_counter() - start) * 1000)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"bytes": size, "firstMS": times[0], "medianMS": sorted(times)[len(times) // 2], "peakMB": peak}


if __name__ == "__main__":
    print(json.dumps(op(json.loads(sys.argv[1]), None)))
