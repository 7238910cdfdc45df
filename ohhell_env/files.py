"""The first release's path to `ohhell_env.io.files`."""

from ohhell_env.io.files import file_label, parse_json, read_json, read_text, write_atomically
from ohhell_env.io.lenient import whole_number

__all__ = ["file_label", "parse_json", "read_json", "read_text", "whole_number", "write_atomically"]
