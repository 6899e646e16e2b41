package cli

import (
	"runtime"
	"runtime/debug"
)

// tuneCollector lets a job take its buffers, about 16 MB, before the first collection, and
// from then on keeps the heap small. Most jobs make no garbage once warm, so that costs little.
func tuneCollector() {
	const first, later = 400, 50 // percent; the first collection comes at 4 MB for each hundred
	debug.SetGCPercent(first)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, later)
}
