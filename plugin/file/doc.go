// Package file reads and writes files. What a file holds (its format), how it is packed
// (its compression) and where it is kept (its store) are independent values.
//
// This package knows CSV, whose settings are a [csv.Format]; gzip, zip and bzip2; and the
// local disk and any [io/fs.FS], [io.Reader] or [io.Writer]. Other formats and stores live in
// the packages below it, so that a program links only those that it names. Package [driver]
// is for those who write one.
//
// A large file is read by all channels at once. Output is written under a hidden name, and
// gets its own only when the job has succeeded.
package file
