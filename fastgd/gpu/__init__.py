"""The GPU as one more source. Nothing here is imported until a fit or a prediction needs it."""
