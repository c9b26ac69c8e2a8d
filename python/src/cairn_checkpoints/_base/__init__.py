"""What every other folder uses: limits, options, and state that is safe in threads and after `fork()`."""
