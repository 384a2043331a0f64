"""Real servers and reference engines on loopback, for the interop suite and the benchmark."""
