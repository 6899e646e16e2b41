// Package tempfile makes files for what does not fit in memory.
package tempfile

import "os"

// A File is gone once it is closed.
type File struct{ *os.File }

// New makes a file in the temporary directory.
func New() (*File, error) {
	f, err := os.CreateTemp("", "sluice-*")
	if err != nil {
		return nil, err
	}
	// Where an open file can lose its name, not even a killed process leaves it behind.
	_ = os.Remove(f.Name())
	return &File{f}, nil
}

// Close closes and deletes f, which may be nil.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	defer os.Remove(f.Name())
	return f.File.Close()
}
