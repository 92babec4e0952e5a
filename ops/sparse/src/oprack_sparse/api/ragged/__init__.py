"""`RaggedTensor`, the namespace `ragged`, and what the ordinary functions do with ragged arguments."""

import oprack_sparse.api.ragged.spec  # noqa: F401  # Wherever there is a ragged tensor, its spec must be registered.
