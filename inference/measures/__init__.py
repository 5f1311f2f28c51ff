"""What FreeSurfer and a clinic measured in a person: the input of the table tasks."""
