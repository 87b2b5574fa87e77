"""Tells the tier where Python really is, and what it reads."""

import importlib.util
import json
import site
import sys

print(
    json.dumps(
        {
            "path": sys.executable,
            "version": list(sys.version_info[:3]),
            "prefixes": [sys.prefix, sys.base_prefix, sys.base_exec_prefix],
            "hasCtypes": importlib.util.find_spec("_ctypes") is not None,
            "siteDirs": site.getsitepackages(),
        }
    )
)
