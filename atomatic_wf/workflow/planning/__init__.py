"""From a document to the steps that will run, before the submission and while the flow runs."""
