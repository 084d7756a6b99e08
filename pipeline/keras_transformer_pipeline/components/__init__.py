"""The steps of the pipeline, each an adapter from artifacts to a call of the library."""
