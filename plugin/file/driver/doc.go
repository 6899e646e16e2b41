// Package driver holds the contracts of the formats, compressions and stores that package
// file is handed. Only those who write one need it.
//
// A [Format] turns bytes into records and back, a [Compression] packs bytes, and a [Store]
// keeps them. Listing, splitting into tasks, staging and publishing are package file's work.
package driver
