//go:build amd64 || arm64

package file

import (
	"os"
	"syscall"
)

// startWriteback has the disk begin on what f holds, so that little is left for the sync.
// That reports any fault.
func startWriteback(f *os.File) {
	const syncFileRangeWrite = 2
	_ = syscall.SyncFileRange(int(f.Fd()), 0, 0, syncFileRangeWrite)
}
