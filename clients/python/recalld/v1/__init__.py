"""Generated messages and stubs of the recalld.v1 package."""
