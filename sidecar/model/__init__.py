"""Facts, findings, the timeline and the profile interface: data, with no I/O."""
