"""Output files: which may be written, and which of those on disk are headwise's own."""

from headwise.outputs.claims import (
    Output,
    check_absent,
    check_outputs,
    claim_outputs,
    create_directory,
    find_inputs,
    find_unused_path,
    lock_outputs,
)
from headwise.outputs.records import (
    drop_generated_files,
    record_generated_file,
    record_group_member,
    remove_stale_outputs,
    replace_output_group,
)

__all__ = [
    "Output",
    "check_absent",
    "check_outputs",
    "claim_outputs",
    "create_directory",
    "drop_generated_files",
    "find_inputs",
    "find_unused_path",
    "lock_outputs",
    "record_generated_file",
    "record_group_member",
    "remove_stale_outputs",
    "replace_output_group",
]
