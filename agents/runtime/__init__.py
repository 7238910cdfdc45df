"""What commands need from the machine: processes, folders, a progress bar, the user's code."""
