"""Sizes past which input is refused. All lie well above real use; docs/documents.md lists them."""

MAX_ATOMS = 100_000
MAX_STRUCTURE_FILE_BYTES = 64 * 2**20  # after gunzip
MAX_DOCUMENT_BYTES = 4 * 2**20
MAX_DOCUMENT_NODES = 200_000  # after YAML aliases are expanded
MAX_NESTING = 32
MAX_STEPS = 1_000
MAX_RESULTS = 20_000  # steps × materials × ranged values
MAX_JOBS = 200_000  # in one flow
MAX_EXPRESSION_CHARACTERS = 2_000
MAX_REQUEST_CHARACTERS = 4_000
