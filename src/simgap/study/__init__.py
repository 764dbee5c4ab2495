"""A study: what is compared with what, and the pipeline that does it."""
