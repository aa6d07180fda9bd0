"""Looking for proofs, and for points that break a claim. Nothing here is trusted: the kernel replays each proof."""
