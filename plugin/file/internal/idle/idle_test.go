package idle

import (
	"runtime"
	"testing"
)

func TestEachValueIsTakenOnceUnlessItWasCollected(t *testing.T) {
	var l List[[64]byte]
	kept := new([64]byte)
	l.Put(kept)
	l.Put(new([64]byte))
	runtime.GC()
	if first, second := l.Take(), l.Take(); first != kept || second != nil {
		t.Errorf("took %p and %p, want %p and nil", first, second, kept)
	}
}
