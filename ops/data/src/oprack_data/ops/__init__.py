"""The dataset ops. Most make a `Pipeline`, and stand beside the cursor that walks it."""
