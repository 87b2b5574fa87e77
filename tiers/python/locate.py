"""Tells the tier where Python really is, and what it reads."""

import importlib.util
import json
import site
import sys

try:
    import _ssl

    certificates = list(_ssl.get_default_verify_paths()[1::2])  # The file and the folder of the public root certificates.
except ImportError:
    certificates = []

print(
    json.dumps(
        {
            "path": sys.executable,
            "version": list(sys.version_info[:3]),
            "prefixes": [sys.prefix, sys.base_prefix, sys.base_exec_prefix],
            "hasCtypes": importlib.util.find_spec("_ctypes") is not None,
            "certificates": certificates,
            "isVirtual": sys.prefix != sys.base_prefix,
            "siteDirs": site.getsitepackages(),
        }
    )
)
