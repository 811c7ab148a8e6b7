"""The `tfctr` command.

It lives outside the package because TensorFlow reads its log level on import, and importing the
package must not silence a user's own program.
"""

import os


def main() -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from tfctr import _cli

    return _cli.main()
