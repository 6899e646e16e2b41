package driver

import (
	"context"
	"io"
	"time"
)

// A Store is the configuration of a place that keeps files.
type Store interface {
	// Connect changes nothing in the store. ctx covers only the call.
	Connect(ctx context.Context) (Volume, error)
}

// A Volume is a connected [Store]. Its funcs are called concurrently, also while files are
// open, so a store that has one transfer per connection keeps a pool without a limit.
//
// Names are separated by slashes and clean, as by [path.Clean]; "." is the store's own
// starting point. A missing name gives an error that matches [io/fs.ErrNotExist], and a
// fault that may pass is marked by plugin.Transient, in Read and Write too. The ctx that
// opens a file covers all its use.
//
// A store that is only read leaves Create and the funcs after it nil.
type Volume struct {
	// Prefix stands before a name in messages, as in "s3://bucket/". It holds no secret.
	Prefix string

	// Stat follows links. In a store without directories, a name that others lie below is one.
	Stat func(ctx context.Context, name string) (Info, error)

	// List returns what lies directly in dir, in any order, and follows links.
	List func(ctx context.Context, dir string) ([]Info, error)

	// Open reads a file from offset on. The offset is 0 unless OpenAt is set.
	Open func(ctx context.Context, name string, offset int64) (io.ReadCloser, error)

	// OpenAt is nil where reading at an offset is dear. Files are then not split, and are
	// copied to a temporary file for the formats that need random access.
	OpenAt func(ctx context.Context, name string) (ReaderAtCloser, error)

	// Create starts a file, and makes the directories above it. It is only given names
	// inside a staging directory, which are never used twice.
	Create func(ctx context.Context, name string) (Upload, error)

	// Rename moves a file, replaces any that is at to, and makes the directories above it.
	// Nobody may see a part of the file at to. A store without renaming copies and deletes.
	Rename func(ctx context.Context, from, to string) error

	// RenameNew is Rename, except that it keeps a file at to, even one that appears during
	// the call, and then returns [io/fs.ErrExist]. If it is nil or returns
	// [errors.ErrUnsupported], Rename follows a Stat instead.
	RenameNew func(ctx context.Context, from, to string) error

	// Concat makes the file to from sections of others, without fetching them, and leaves
	// those sections readable. If it is nil or returns [errors.ErrUnsupported], they are
	// read and written instead.
	Concat func(ctx context.Context, to string, sections []Section) error

	// Remove deletes one file.
	Remove func(ctx context.Context, name string) error

	// RemoveAll deletes a staging directory and all in it, unfinished uploads included.
	// A missing one is no error.
	RemoveAll func(ctx context.Context, dir string) error

	// Sync, if set, makes the named files and their names survive a power cut.
	Sync func(ctx context.Context, names []string) error

	// Close, if set, is called last.
	Close func() error
}

// Info describes a file or a directory.
type Info struct {
	// Name is the last element of the name.
	Name string
	Dir  bool
	// Size is negative for a pipe or a device.
	Size    int64
	ModTime time.Time
	// Version changes with the content, as an ETag does. It may be empty.
	Version string
}

// A ReaderAtCloser is a file that is open for random access, also by several goroutines.
type ReaderAtCloser interface {
	io.ReaderAt
	io.Closer
}

// An Upload is a file being written, in large pieces. It ends with a Commit that succeeds
// or else with Abort.
type Upload interface {
	io.Writer
	// Commit returns once the store has all the bytes.
	Commit() error
	// Abort releases the upload. It gets a live context even after cancellation.
	Abort(ctx context.Context) error
}

// A Section is the bytes of a file from Start up to End, which is the file's end.
type Section struct {
	Name       string
	Start, End int64
}
